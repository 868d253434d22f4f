"""The CITP page of Dask's dashboard. A client adds it, so a scheduler needs no preload."""

import asyncio
import sys
import time
from contextlib import suppress

from distributed import Client, Scheduler, SchedulerPlugin
from distributed.protocol.serialize import ToPickle
from tornado.web import RequestHandler

from citp_dask.cluster.page import render
from citp_dask.cluster.tally import Snapshot

JOBS_KEPT = 5
SILENCE_SECONDS = 30


class ProgressPage(SchedulerPlugin):
    """Keeps the last snapshot of the latest jobs, and serves them at /citp."""

    name = "citp-page"
    idempotent = True

    async def start(self, scheduler: Scheduler) -> None:
        self.jobs: dict[str, tuple[float, Snapshot]] = {}
        self.menus = {}
        # Without this module the scheduler serves no other pages, and it is slow to import.
        if dashboard := sys.modules.get("distributed.dashboard.scheduler"):
            self.menus = dashboard.template_variables(scheduler)
            self.menus["pages"].append("citp")
        scheduler.handlers["citp_progress"] = self.update
        routes = [(r".*/citp", PageHandler, {"page": self})]  # under any --dashboard-prefix
        scheduler.http_application.add_handlers(r".*", routes)

    def update(self, token: str, snapshot: Snapshot) -> None:
        self.jobs[token] = time.monotonic(), snapshot
        if len(self.jobs) > JOBS_KEPT:
            del self.jobs[min(self.jobs, key=lambda token: self.jobs[token][0])]


class PageHandler(RequestHandler):
    def initialize(self, page: ProgressPage) -> None:
        self.page = page

    def get(self) -> None:
        jobs = [
            (token, snapshot, time.monotonic() - heard > SILENCE_SECONDS)
            for token, (heard, snapshot) in reversed(self.page.jobs.items())
        ]
        self.write(render("citp.html", "distributed.http", jobs=jobs, **self.page.menus))


class Dashboard:
    """A display that sends snapshots to the page, and never waits for the scheduler."""

    def __init__(self, client: Client, token: str) -> None:
        self._client, self._token = client, token
        self._in_order = asyncio.Lock()

    def __call__(self, snapshot: Snapshot) -> None:
        if self._client.loop and self._client.status == "running":
            self._client.loop.add_callback(self._send, snapshot)

    async def _send(self, snapshot: Snapshot) -> None:
        async with self._in_order:
            with suppress(Exception):  # the job itself reports what is wrong with a scheduler
                send = self._client.scheduler.citp_progress
                await send(token=self._token, snapshot=ToPickle(snapshot))
