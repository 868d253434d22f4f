"""What differs on Windows, as far as it can be simulated."""

import sys
import threading
from concurrent.futures import Future
from types import SimpleNamespace

from filelock import FileLock

from citp_dask.cluster.job import Job
from citp_dask.cluster.waiting import first_done
from citp_dask.training import work


def test_no_lock_file_is_deleted_while_it_is_held(tmp_path, monkeypatch):
    locks, delete_file = [], work.delete_file

    def remembered(*arguments, **options):
        locks.append(FileLock(*arguments, **options))
        return locks[-1]

    def as_on_windows(path):
        if any(lock.is_locked and lock.lock_file == path for lock in locks):
            raise PermissionError(13, "The file is being used by another process", path)
        delete_file(path)

    monkeypatch.setattr(work, "sys", SimpleNamespace(**vars(sys) | {"platform": "win32"}))
    monkeypatch.setattr(work, "FileLock", remembered)
    monkeypatch.setattr(work, "delete_file", as_on_windows)
    with Job() as job, work.open_work_store(job, tmp_path / "work", keep=False) as store:
        store.stage(f"faces-{work.digest()}", lambda group: None)
    assert len(locks) == 3 and not any(lock.is_locked for lock in locks)
    assert not (tmp_path / "work").exists()


def test_waits_have_a_timeout_so_that_ctrl_c_can_end_them(monkeypatch):
    future, timeouts, mine, real = Future(), [], threading.current_thread(), threading.Event.wait

    def wait(event, timeout=None):
        if threading.current_thread() is not mine:  # A running cluster has threads too.
            return real(event, timeout)
        timeouts.append(timeout)
        if len(timeouts) == 2:
            future.set_result(None)

    with monkeypatch.context() as patch:
        patch.setattr(threading.Event, "wait", wait)
        assert first_done([future]) == {future}
    assert len(timeouts) >= 2 and None not in timeouts
