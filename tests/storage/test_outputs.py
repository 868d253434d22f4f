import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import fsspec
import pandas as pd
import pytest

from citp_dask.faces.contact_sheet import write_sheets
from citp_dask.inputs.tables import write_csv
from citp_dask.storage.outputs import open_output, write_page

WRITERS = {
    "report.html": lambda path: write_page(path, "x" * 10_000),
    "list.csv": lambda path: write_csv(pd.DataFrame({"n": range(5000)}), path),
    "sheet.jpg": lambda path: write_sheets([("someone", None, None)] * 8, path),
}


@contextmanager
def room_for(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.posix
def test_a_write_that_runs_out_of_room_keeps_the_old_file_and_names_it(tmp_path, name):
    path = tmp_path / name
    path.write_text("earlier")
    with pytest.raises(OSError, match=f"{name} could not be written") as raised, room_for(500):
        WRITERS[name](path)
    assert raised.value.errno == errno.EFBIG
    assert (path.read_text(), os.listdir(tmp_path)) == ("earlier", [name])
    WRITERS[name](path)
    assert path.stat().st_size > 500


@pytest.mark.parametrize("prefix", ["", "memory://"])
def test_an_interrupted_write_changes_nothing(tmp_path, prefix):
    url = f"{prefix}{tmp_path}/new/page.html"
    write_page(url, "earlier")
    with pytest.raises(KeyboardInterrupt), open_output(url) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    fs, path = fsspec.url_to_fs(url)
    assert fs.cat_file(path) == b"earlier"


@pytest.mark.posix
def test_a_link_stays_a_link_and_a_private_file_private(tmp_path):
    (tmp_path / "filed.html").touch(0o600)
    (tmp_path / "link.html").symlink_to("filed.html")
    write_page(tmp_path / "link.html", "new")
    assert (tmp_path / "filed.html").read_text() == "new"
    assert stat.S_IMODE((tmp_path / "filed.html").stat().st_mode) == 0o600


@pytest.mark.posix
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit((tmp_path / "pipe").read_text)
        write_page(tmp_path / "pipe", "through")
        assert read.result(10) == "through"
