import os

import pytest

from tests.gallery.people import copy_photo


@pytest.mark.posix
def test_a_pipe_and_a_link_to_itself_are_skipped(gallery, pairs, tmp_path, client):
    folder = tmp_path / "photos"
    copy_photo(pairs[0], folder / "real.png")
    os.mkfifo(folder / "pipe.jpg")
    (folder / "link.jpg").symlink_to("link.jpg")
    result = gallery.enroll(folder, landmarks=folder, client=client)
    assert result.added == 1
    assert sorted(one.cause for one in result.skipped) == [
        f"{folder}/link.jpg: the link leads back to itself, not to a file.",
        f"{folder}/pipe.jpg: this is a pipe, socket or device, not a file.",
    ]
