"""No outside address is tried: a server of the test's own plays the outside."""

import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.offline import sitecustomize

ALL_IS_OUTSIDE = """
import socket, sys
{guard}.is_local = lambda host: False
try:
    socket.socket().connect(("127.0.0.1", {port}))
except PermissionError as error:
    print(error)
"""


@pytest.fixture
def refusals(tmp_path, monkeypatch):
    monkeypatch.setenv("CITP_TEST_REFUSALS", str(tmp_path / "refusals"))
    return tmp_path / "refusals"


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server
        with pytest.raises(BlockingIOError):  # nobody got through
            server.accept()


def test_only_this_machine_is_local():
    assert all(map(sitecustomize.is_local, ["localhost", "127.0.0.2", "::1", b"127.0.0.1", None]))
    outside = ["hub.invalid", "localhost.invalid", "192.0.2.1", "2001:db8::1"]
    assert not any(map(sitecustomize.is_local, outside))


def test_this_process_is_stopped(server, refusals, monkeypatch):
    address = server.getsockname()
    with monkeypatch.context() as patch, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        mine = threading.get_ident()  # A running cluster has threads too.
        patch.setattr(sitecustomize, "is_local", lambda host: threading.get_ident() != mine)
        for attempt in (
            lambda: socket.socket().connect(address),
            lambda: socket.getaddrinfo(*address),
            lambda: socket.gethostbyname(address[0]),
            lambda: datagrams.sendto(b"", address),
        ):
            with pytest.raises(PermissionError, match="may not reach the network"):
                attempt()
    assert refusals.read_text().count("127.0.0.1") >= 4


def test_a_process_that_a_test_starts_is_stopped(server, refusals, tmp_path):
    code = ALL_IS_OUTSIDE.format(guard='sys.modules["sitecustomize"]', port=server.getsockname()[1])
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "may not reach the network" in output
    assert refusals.read_text() == "socket.connect 127.0.0.1\n"


def test_a_test_fails_even_if_it_catches_the_refusal(server, tmp_path):
    guard = 'sys.modules["tests.offline.sitecustomize"]'
    code = ALL_IS_OUTSIDE.format(guard=guard, port=server.getsockname()[1])
    (tmp_path / "test_caught.py").write_text(f"def test_caught():\n    exec({code!r})\n")
    command = [sys.executable, "-m", "pytest", "-p", "tests.offline.plugin", tmp_path]
    options = {"cwd": Path(__file__).parents[2], "capture_output": True, "text": True}
    done = subprocess.run([*command, "--disable-plugin-autoload"], **options)
    assert done.returncode == 1 and "The test tried to reach the network" in done.stdout
