"""Installs of the committed code work away from the checkout.

Run them with: pytest -m systems tests/systems/test_package.py
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.docs.pages import blocks

ROOT = Path(__file__).parents[2]
PLATFORMS = {
    "aarch64-apple-darwin": ["3.11", "3.12", "3.13", "3.14"],
    "x86_64-apple-darwin": ["3.11", "3.12", "3.13"],
    "x86_64-pc-windows-msvc": ["3.11", "3.12", "3.13", "3.14"],
    "x86_64-manylinux_2_28": ["3.11", "3.12", "3.13", "3.14"],
    "aarch64-manylinux_2_28": ["3.11", "3.12", "3.13", "3.14"],
}
# These reach the libraries that the demo does not.
BEYOND_THE_DEMO = [
    "tests/descriptors/test_network.py::test_a_model_holds_its_network_and_is_the_same_on_workers",
    "tests/evaluation/test_evaluation.py::test_a_result_reads_back_from_netcdf",
    "tests/faces/test_detector.py",
    "tests/gallery/test_widget.py::test_each_change_is_one_ordinary_logged_search",
    "tests/inputs/test_images.py",
    "tests/inputs/test_workbooks.py",
]

pytestmark = pytest.mark.skipif(
    [name for _, name in socket.if_nameindex()] == ["lo"],
    reason="needs a package index, so run this file with pytest and not tests/systems/run",
)


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def interpreter(version):
    environment = os.environ | {"PYENV_VERSION": version}  # else pyenv's shim finds nothing
    for command in (
        [f"python{version}", "-c", "import sys; print(sys.executable)"],
        ["uv", "python", "find", "--system", "--no-python-downloads", version],
    ):
        if shutil.which(command[0]):
            found = subprocess.run(command, env=environment, capture_output=True, text=True)
            if found.returncode == 0:
                return found.stdout.strip()
    pytest.skip(f"needs python{version} on PATH, or known to uv")


def install(version, requirement, folder):
    run(interpreter(version), "-m", "venv", folder)
    run(folder / "bin/pip", "install", "-c", ROOT / "requirements.lock", requirement)
    return folder / "bin/citp"


def demo_and_training(citp, folder, home):
    environment = {
        "PATH": os.defpath,
        "HOME": str(home),
        "CITP_DETECTOR": str(folder / "absent.onnx"),  # the demo's lists have landmarks
    }

    def call(*arguments):
        return run(*citp, *arguments, cwd=folder, env=environment)

    assert "1  test-0000" in call("demo")
    call("train", "citp-demo/faces/test.csv", "-o", "model.zarr", "--workers", "2")
    result = json.loads(call("evaluate", "model.zarr", "citp-demo/faces/train.csv", "--json"))
    assert result["rank1"] > 30 / result["probes"]  # 30 times chance


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "wheel", "--no-deps", "--wheel-dir", folder, clone)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def uv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uv")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "uv")
    return folder / "bin/uv"


@pytest.mark.parametrize(
    ("platform", "python"), [(name, python) for name in PLATFORMS for python in PLATFORMS[name]]
)
def test_the_readmes_installs_need_no_compiler(uv, platform, python):
    """Every package has a wheel, in the version that the lock file pins."""
    target = [f"--python-platform={platform}", f"--python-version={python}", "--only-binary=:all:"]
    wanted = [ROOT / "pyproject.toml", "--extra=test", "-c", ROOT / "requirements.lock"]
    plain = ["--no-annotate", "--no-header", "--no-python-downloads"]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    pins = run(uv, "pip", "compile", *wanted, *target, *plain, env=environment).split()
    assert any(pin.startswith("numba==") for pin in pins)
    assert set(pins) <= set((ROOT / "requirements.lock").read_text().split())


def test_the_lowest_versions_that_are_allowed(uv, wheel, clone, tmp_path):
    run(uv, "venv", "--python", interpreter("3.11"), tmp_path / "venv")
    pip = [uv, "pip", "install", "--python", tmp_path / "venv", "--only-binary=:all:"]
    extras = tomllib.loads((clone / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    bounded = [name for name in extras["notebooks"] if ">=" in name]
    run(*pip, "--resolution=lowest-direct", "-r", clone / "pyproject.toml", *bounded)
    run(*pip, "--no-deps", wheel)
    demo_and_training([tmp_path / "venv/bin/citp"], tmp_path, home=tmp_path)

    run(*pip, "pytest", "pytest-xdist", "hypothesis")
    # Old releases warn of what their own, newer dependencies have deprecated.
    pytest_there = [tmp_path / "venv/bin/python", "-m", "pytest", "-o", "filterwarnings="]
    shutil.copytree(clone / "tests", tmp_path / "tests")  # so that they import the installed code
    run(
        *pytest_there, "-c", clone / "pyproject.toml", "--rootdir=.", *BEYOND_THE_DEMO, cwd=tmp_path
    )


@pytest.mark.skipif(not shutil.which("pwsh"), reason="needs PowerShell")
def test_the_readmes_demo_in_powershell(tmp_path):
    run("git", "clone", ROOT, tmp_path)
    [commands] = [text for kind, text in blocks(tmp_path / "README.md") if kind == "powershell"]
    # Windows' launcher, and its name for the folder of an environment's programs.
    launcher = f"function py {{ & '{interpreter('3.11')}' @args; ln -s bin .venv/Scripts }}"
    environment = {name: value for name, value in os.environ.items() if "CITP" not in name}
    environment |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    script = f"{launcher}; {commands.splitlines()[0]}"
    run("pwsh", "-NoProfile", "-Command", script, cwd=tmp_path, env=environment)
    assert (tmp_path / "citp-demo/search.html").exists()


def test_the_wheel_has_every_file_of_the_package_and_no_other(wheel, clone):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert names == set(run("git", "ls-files", "citp_dask", cwd=clone).split())
    assert names >= {
        "citp_dask/__init__.pyi",
        "citp_dask/training/presets/default.toml",
        "citp_dask/studies/ready/figure5.toml",
        "citp_dask/views/templates/search_report.html",
        "citp_dask/cluster/templates/citp.html",
    }


def test_an_install_from_a_git_url_on_python_3_13(clone, tmp_path):
    citp = install("3.13", f"git+{clone.as_uri()}", tmp_path / "venv")
    demo_and_training([citp], tmp_path, home=tmp_path)


def test_a_read_only_wheel_install_with_a_read_only_home_on_python_3_11(wheel, tmp_path):
    locked = tmp_path / "locked"
    locked.mkdir()
    # File modes would not stop root, so the folder is mounted read-only, for these commands alone.
    script = 'mount --bind -o ro "$0" "$0" && ! test -w "$0" && exec "$@"'
    read_only = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, locked]
    if not shutil.which("unshare") or subprocess.run([*read_only, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    citp = install("3.11", wheel, locked / "venv")
    demo_and_training([*read_only, citp], tmp_path, home=locked)
