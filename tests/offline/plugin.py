"""Keeps all tests off the network, but for the systems tests, which install packages."""

import os
import tempfile
from pathlib import Path

import pytest

from tests.offline import sitecustomize


def pytest_configure(config):
    folder = tempfile.TemporaryDirectory(prefix="citp-tests-")
    config.add_cleanup(folder.cleanup)
    paths = [os.path.dirname(sitecustomize.__file__), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    os.environ["CITP_TEST_REFUSALS"] = os.path.join(folder.name, "refusals")
    Path(os.environ["CITP_TEST_REFUSALS"]).touch()
    if config.option.markexpr == "systems":
        del os.environ["CITP_TEST_REFUSALS"]
    else:  # a proxy on loopback would carry requests past the guard
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = "*"


@pytest.fixture(autouse=True)
def nothing_was_refused():
    log = os.environ.get("CITP_TEST_REFUSALS")
    yield
    if log and (refusals := Path(log).read_text()):
        Path(log).write_text("")
        pytest.fail(f"The test tried to reach the network:\n{refusals}")
