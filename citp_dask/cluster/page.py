"""The CITP page: its templates, and a server of its own for a job that has no cluster."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import TYPE_CHECKING, Any

from citp_dask.cluster.tally import Snapshot

if TYPE_CHECKING:
    import jinja2

logger = logging.getLogger(__name__)


def render(template: str, /, *packages: str, **context: Any) -> str:
    """Templates are looked for in `packages` first, so that Dask's can frame ours."""
    return _environment(*packages, "citp_dask.cluster").get_template(template).render(context)


@contextmanager
def serve_page(token: str) -> Iterator[Callable[[Snapshot], None]]:
    """A display that shows on loopback. Unlike Dask's dashboard, it takes no time to start."""
    jobs: list[tuple[str, Snapshot, bool]] = []

    def display(snapshot: Snapshot) -> None:
        jobs[:] = [(token, snapshot, False)]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            with suppress(ConnectionError):
                self.send_response(200)
                self.send_header("Content-Type", "text/html; charset=utf-8")
                self.end_headers()
                self.wfile.write(render("citp.html", jobs=list(jobs)).encode())

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            logger.info("Dashboard: http://127.0.0.1:%d/citp", server.server_address[1])
            yield display
        finally:
            server.shutdown()


@cache
def _environment(*packages: str) -> jinja2.Environment:
    import jinja2  # a short job's page is seldom opened

    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in packages])
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
