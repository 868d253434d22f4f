import io
import logging
import re
import sys
from types import SimpleNamespace
from urllib.request import urlopen

import dask.config
import nbclient
import nbformat
import pytest

from citp_dask.cluster import tally
from citp_dask.cluster.events import StageProgress, TreeProgress
from citp_dask.cluster.job import Job
from tests.cluster.processes import wait_until


def report_a_little(job):
    list(job.stream([job.task("encode-photos", int) for _ in range(3)]))
    job.report(TreeProgress("<b>[ring]", 0, 1, 2, 256, 0.25))
    job.report(TreeProgress("<b>[ring]", 0, 2, 4, 256, 0.5))
    job.report(TreeProgress("<b>[ring]", 1, 2, 3, 256, 0.7))


def test_time_left_follows_the_pace_of_steps_that_were_not_resumed(monkeypatch):
    counts = tally.Tally()
    with monkeypatch.context() as patch:
        for now, done in [(100, 40), (110, 45), (120, 50)]:
            patch.setattr(tally, "time", SimpleNamespace(monotonic=lambda now=now: now))
            counts(StageProgress("encode", done, 100))
    counts(StageProgress("sample", 7, 7))
    stages = counts.snapshot().stages
    assert stages["encode"].timing(120) == "01:40 left"
    assert stages["sample"].timing(120) == "already done"


def test_a_growing_forest_has_a_time_left_before_any_is_finished(monkeypatch):
    counts = tally.Tally()
    with monkeypatch.context() as patch:
        for wave in (1, 2, 3):
            patch.setattr(tally, "time", SimpleNamespace(monotonic=lambda wave=wave: 5 * wave))
            counts(TreeProgress("ring", 0, wave, 2 ** (wave - 1), 256, 0.1))
    assert counts.snapshot().forests["ring"].timing(15) == "00:45 left"  # 9 of 12 waves
    counts(TreeProgress("ring", 0, 12, 256, 256, 1.0))
    assert not counts.snapshot().forests["ring"].timing(60)


def test_a_log_gets_plain_lines_and_no_flood(caplog):
    with caplog.at_level(logging.INFO, "citp_dask"), Job() as job:
        report_a_little(job)
        for done in range(1001):
            job.report(StageProgress("many", done, 1000))
    assert "encode-photos: 3/3 took" in caplog.text
    assert "<b>[ring]: 7/512 leaves, 0.600 nats a tree" in caplog.text
    assert caplog.text.count("many:") in (1, 2)


@pytest.mark.parametrize("wanted", [True, False])
def test_a_terminal_gets_bars_on_standard_error(monkeypatch, capsys, wanted):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with dask.config.set({"citp.progress": wanted}), Job() as job:
        report_a_little(job)
    assert bool(re.search(r"encode-photos.*━.*3/3", terminal.getvalue())) == wanted
    assert ("<b>[ring]" in terminal.getvalue()) == wanted
    assert sys.stderr is terminal
    assert not capsys.readouterr().out


def test_a_notebook_gets_one_output_that_ends_complete():
    code = """
import time
from citp_dask.cluster.job import Job
with Job() as job:
    list(job.stream([job.task("nap", time.sleep, seconds) for seconds in (0, 0.8)]))
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    (output,) = nbclient.execute(notebook).cells[0].outputs
    assert re.search('<progress[^>]* value="2" max="2"', output.data["text/html"])


def test_a_scheduler_with_no_preload_gains_the_page(cluster):
    cluster.add_worker()
    client = cluster.client()

    def read(page):
        return urlopen(client.dashboard_link.replace("status", page)).read().decode()

    with Job(client) as job:
        report_a_little(job)
        wait_until(lambda: "0.700" in read("citp"))
        page = read("citp")
    assert "running" in page and "encode-photos" in page
    assert re.findall(r"<td>(\d+)/256</td>\s*<td>([\d.]+)<", page) == [
        ("4", "0.500"),
        ("3", "0.700"),
    ]
    assert "&lt;b&gt;[ring]" in page and "<b>" not in page
    assert read("status").count('href="citp"') == 1
    wait_until(lambda: "finished" in read("citp"))


def test_a_job_on_threads_serves_the_page_while_it_runs(caplog):
    with caplog.at_level(logging.INFO, "citp_dask"), Job(dashboard=True) as job:
        address = re.search(r"Dashboard: (http://127.0.0.1:\d+/citp)", caplog.text)[1]
        report_a_little(job)
        page = wait_until(lambda: "0.700" in (text := urlopen(address).read().decode()) and text)
    assert "encode-photos" in page and "&lt;b&gt;[ring]" in page and "<b>" not in page
    assert "<script src" not in page


def test_a_tree_that_starts_again_leaves_the_others_as_they_are():
    counts = tally.Tally()
    for tree, wave in [(0, 0), (1, 0), (0, 1), (0, 2), (1, 1), (1, 2), (1, 1)]:
        counts(TreeProgress("ring", tree, wave, 2**wave, 256, 0.1))
    trees = counts.snapshot().forests["ring"].trees
    assert [[event.wave for event in trees[tree]] for tree in (0, 1)] == [[0, 1, 2], [0, 1]]
