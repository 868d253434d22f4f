import logging
import os
import tempfile
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, settings

import citp_dask as citp
from citp_dask.demo.dataset import write_dataset
from citp_dask.faces.detector import detector_bytes
from tests.cluster.processes import Programs

pytest_plugins = ["tests.offline.plugin"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    explanation = "run only the tests that the last run skipped"
    parser.addoption("--last-skipped", action="store_true", help=explanation)


def pytest_configure(config):
    config.addinivalue_line("markers", "posix: skipped on Windows")
    # Tests run in two processes, whose equal trainings would otherwise share a work store.
    if hasattr(config, "workerinput"):
        own = Path(os.environ["CITP_TEST_FOLDER"], config.workerinput["workerid"])
        own.mkdir()
        tempfile.tempdir = os.environ["TMPDIR"] = str(own)
    else:  # The first process outlives the others, so it is the one to clean up.
        folder = tempfile.TemporaryDirectory(prefix="citp-")
        config.add_cleanup(folder.cleanup)
        os.environ["CITP_TEST_FOLDER"] = folder.name


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("needs POSIX's signals, links, pipes, file modes or shell")


def pytest_collection_modifyitems(config, items):
    if config.option.last_skipped:
        skipped = tuple(config.cache.get("citp/skipped", []))  # tests, or whole files
        config.hook.pytest_deselected(items=[i for i in items if not i.nodeid.startswith(skipped)])
        items[:] = [item for item in items if item.nodeid.startswith(skipped)]


def pytest_terminal_summary(terminalreporter, config):
    if hasattr(config, "cache") and not hasattr(config, "workerinput"):
        skipped = terminalreporter.stats.get("skipped", [])
        config.cache.set("citp/skipped", [report.nodeid for report in skipped])


@pytest.fixture(autouse=True)
def logger_as_imported():
    """A command that runs in this process sets the package's logger up for a terminal."""
    logger = logging.getLogger("citp_dask")
    level, handlers = logger.level, logger.handlers[:]
    yield
    logger.setLevel(level)
    logger.handlers = handlers


@pytest.fixture
def caplog(caplog):
    """Without what a cluster in the background may say at any time."""
    caplog.handler.addFilter(ours := logging.Filter("citp_dask"))
    yield caplog
    caplog.handler.removeFilter(ours)


@pytest.fixture(scope="session")
def client():
    """Two real worker processes. It is not the current client, so tests ask for it by name."""
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def programs(tmp_path):
    with Programs(tmp_path) as programs:
        yield programs


@pytest.fixture(scope="session")
def shared():
    """Research data that may not be redistributed, in a folder beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the research data sets in ../shared")
    return folder


@pytest.fixture(scope="session")
def detector():
    if not os.environ.get("CITP_DETECTOR"):
        pytest.skip("CITP_DETECTOR does not name the face detector")
    return detector_bytes()


@pytest.fixture(scope="session")
def demo_data(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("demo"), n_train=80, n_test=30)


@pytest.fixture(scope="session")
def model(demo_data):
    return citp.train(demo_data.train, preset="fast")
