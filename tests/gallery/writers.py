"""Writers that are killed or that race, as real processes, on any kind of store.

Run as a program, this file is one such writer.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import fsspec
import pytest

from citp_dask import Gallery, Model
from citp_dask.gallery import enrollment
from citp_dask.gallery.store import tables
from citp_dask.gallery.store.transactions import Store
from tests.gallery.people import entries, entry, score_table, scores_in, traces, write_list

BATCH = 2
PLACES = {"write_segment": tables, "_sweep": Store}


def start(*arguments, die="never:0"):
    command = [sys.executable, "-m", "tests.gallery.writers", die, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes)


def run_together(*writers):
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()


def finish(writer):
    run_together(writer)
    return writer.wait(120)


def stored_bytes(url):
    fs, path = fsspec.url_to_fs(url, use_listings_cache=False)
    return b"".join(fs.cat(fs.find(path)).values())


def true_scores(model, pairs):
    scores = score_table(model, [pairs[0].sketch], [pair.photo for pair in pairs])[0]
    return dict(zip([pair.subject for pair in pairs], scores, strict=True))


def check_killed_enrollment(url, model, pairs, folder):
    """The third batch is written and never committed. Its bytes go with the next removal."""
    gallery, pairs = Gallery.create(url, model), pairs[:8]
    listed = write_list(folder / "all.csv", entries(pairs))
    assert finish(start("enroll", url, listed, die="write_segment:3")) == -signal.SIGKILL
    truth, found = true_scores(model, pairs), scores_in(gallery, pairs[0].sketch)
    assert len(found) == 2 * BATCH
    assert found.items() <= truth.items()
    # The leftover had absorbed the earlier segment, so the first person is stored twice.
    assert stored_bytes(url).count(traces(model, pairs[0])[0]) == 2

    gallery.remove(pairs[0].subject)
    stored = stored_bytes(url)
    assert not any(trace in stored for trace in traces(model, pairs[0]))
    result = gallery.enroll(listed)
    assert (result.added, result.unchanged, result.left_out) == (4, 3, 1)
    assert scores_in(gallery, pairs[0].sketch) == {p.subject: truth[p.subject] for p in pairs[1:]}


def check_killed_removal(url, model, pairs):
    """Killed between its commit and its erasing, a removal is finished by running it again."""
    gallery, gone = Gallery.create(url, model), pairs[1]
    gallery.enroll(entries(pairs[:4]))
    assert finish(start("remove", url, gone.subject, die="_sweep:1")) == -signal.SIGKILL
    assert gone.subject not in scores_in(gallery, gone.sketch)
    assert traces(model, gone)[0] in stored_bytes(url)
    gallery.remove(gone.subject)
    stored = stored_bytes(url)
    assert not any(trace in stored for trace in traces(model, gone))
    assert gallery.info()["subjects"] == 3


def check_racing_writers(url, model, model_store, pairs, folder):
    """Two writers create and fill one gallery, while this process searches it and removes."""
    pairs = pairs[:20]
    truth = true_scores(model, pairs)
    lists = [write_list(folder / f"{i}.csv", entries(pairs[i::2])) for i in (0, 1)]
    writers = [start("create", url, listed, model_store) for listed in lists]
    run_together(*writers)
    gallery, gone = Gallery.create(url, model, exist_ok=True), set()
    seen = set()
    while any(writer.poll() is None for writer in writers) or not gone:
        found = scores_in(gallery, pairs[0].sketch)
        assert found.items() <= truth.items()
        assert seen - gone <= found.keys()
        assert not gone & found.keys()
        assert (len(found) + len(gone)) % BATCH == 0
        seen = set(found)
        if found and not gone:
            gone = {min(found)}
            gallery.remove(*gone)
        assert not any(writer.poll() for writer in writers)
    assert [writer.wait() for writer in writers] == [0, 0]
    expected = {subject: score for subject, score in truth.items() if subject not in gone}
    assert scores_in(Gallery.open(url), pairs[0].sketch) == expected
    stored = stored_bytes(url)
    for pair in pairs:
        assert stored.count(traces(model, pair)[0]) == (pair.subject not in gone)


def check_writer_overtaken(url, model, pairs):
    """A removal that commits while a batch is being encoded is not undone by it."""
    gallery = Gallery.create(url, model)
    gallery.enroll(entries(pairs[:2]))
    encode = enrollment.encode_photos

    def remove_meanwhile(*arguments):
        Gallery.open(url).remove(pairs[0].subject)
        return encode(*arguments)

    second_photo = entry(pairs[2], pairs[0].subject)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enrollment, "encode_photos", remove_meanwhile)
        result = gallery.enroll([second_photo, *entries(pairs[3:4])])
    assert (result.added, result.left_out) == (1, 1)
    assert list(gallery.photos().subject) == [pairs[1].subject, pairs[3].subject]


def _die_at(name, count):
    """SIGKILL after the `count`th segment is written, or before the `count`th sweep."""
    original, calls = getattr(PLACES[name], name), []

    def dying(*arguments):
        calls.append(None)
        result = original(*arguments) if name == "write_segment" or len(calls) < count else None
        if len(calls) == count:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(PLACES[name], name, dying)


def _main(die, action, url, what, model_store=None):
    name, count = die.split(":")
    if name in PLACES:
        _die_at(name, int(count))
    enrollment.COMMIT_SECONDS, enrollment.PHOTOS_PER_TASK = 0, (BATCH, BATCH)
    model = model_store and Model.load(model_store)
    print("ready", flush=True)
    sys.stdin.read()
    gallery = Gallery.create(url, model, exist_ok=True) if model else Gallery.open(url)
    gallery.remove(what) if action == "remove" else gallery.enroll(what)


if __name__ == "__main__":
    _main(*sys.argv[1:])
