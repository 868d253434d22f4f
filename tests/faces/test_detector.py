import hashlib
import os
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from citp_dask.cli.main import main
from citp_dask.faces import detector as yunet

WEIGHTS = b"weights"


class Hub(BaseHTTPRequestHandler):
    """Answers for one file as the hub does."""

    def do_HEAD(self):
        served = self.server.served
        found = served and self.path == f"/{yunet.YUNET.repository}/resolve/main/{yunet.YUNET.name}"
        self.send_response(200 if found else 404)
        self.send_header("Content-Length", len(served) if found else 0)
        if found:
            self.send_header("ETag", f'"{hashlib.sha256(served).hexdigest()}"')
            self.send_header("X-Repo-Commit", hashlib.sha1(served).hexdigest())
        self.end_headers()
        return found

    def do_GET(self):
        if self.do_HEAD():
            self.wfile.write(self.server.served)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A loopback server that HF_ENDPOINT names, with another file in place of the detector."""
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.served = WEIGHTS
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        expected = replace(yunet.YUNET, sha256=hashlib.sha256(WEIGHTS).hexdigest())
        monkeypatch.setattr(yunet, "YUNET", expected)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("CITP_DETECTOR", raising=False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
        yield server
        server.shutdown()


def fetch():
    return CliRunner().invoke(main, ["fetch-detector"])


def test_it_is_downloaded_once_and_again_if_damaged(hub, tmp_path):
    cached = tmp_path / fetch().stdout.strip()
    assert cached.is_relative_to(tmp_path / "cache")
    cached.write_bytes(b"wei")
    assert fetch().exit_code == 0
    assert cached.read_bytes() == WEIGHTS
    hub.served = None
    assert fetch().exit_code == 0


@pytest.mark.parametrize(("served", "cause"), [(b"other", "SHA-256"), (None, "Could not download")])
def test_a_failed_download_names_the_way_out_and_is_not_remembered(hub, served, cause):
    hub.served = served
    for result in (fetch(), fetch()):
        assert result.exit_code == 2
        assert "CITP_DETECTOR" in result.stderr
        assert cause in result.stderr
    hub.served = WEIGHTS
    assert fetch().exit_code == 0


def test_a_named_file_is_used_and_checked(hub, tmp_path, monkeypatch):
    (tmp_path / "other").write_bytes(b"other")
    (tmp_path / "right").write_bytes(WEIGHTS)
    for name, message in [("gone", "Cannot read"), ("other", "not the face detector")]:
        monkeypatch.setenv("CITP_DETECTOR", str(tmp_path / name))
        assert message in fetch().stderr
    monkeypatch.setenv("CITP_DETECTOR", str(tmp_path / "right"))
    assert yunet.detector_bytes() == WEIGHTS
    assert not (tmp_path / "cache").exists()


def test_both_engines_find_the_same_points(detector, drawn):
    images = np.array([Image.open(pair.photo.path).resize((128, 160)) for pair in drawn[:2]])
    one, other = (
        [finds[0].points for finds in yunet.detect(detector, images, engine)]
        for engine in (yunet.run_in_opencv, yunet.run_in_onnxruntime)
    )
    np.testing.assert_allclose(one, other, atol=1e-3)
    assert np.abs(one[0] - one[1]).max() > 0.1


@pytest.mark.usefixtures("detector")
def test_the_runtime_starts_no_telemetry(tmp_path, drawn):
    """Its telemetry would first of all store an identifier of the machine in the home folder."""
    program = (
        "import sys; from citp_dask.faces.chips import ImageRef, load_face; "
        "load_face(ImageRef(sys.argv[1])); assert 'onnxruntime' in sys.modules"
    )
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path))
    command = [sys.executable, "-c", program, drawn[0].photo.path]
    subprocess.run(command, env=os.environ | home, check=True)
    assert not list(tmp_path.iterdir())
