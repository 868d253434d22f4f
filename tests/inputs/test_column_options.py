"""Whatever reads a list passes on the names of its columns."""

import pytest
from click.testing import CliRunner

import citp_dask as citp
from citp_dask.cli.main import main

COLUMNS = {"subject": "SID", "photo": "Mugshot", "sketch": "Drawing"}
# Only a reader that has found all three columns gets as far as the empty cell.
LIST, FAULT = "SID,Mugshot,Drawing\n,a.jpg,b.jpg\n", "line 2: the subject is empty"


@pytest.fixture(autouse=True)
def listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.csv").write_text(LIST)


@pytest.mark.parametrize(
    "command",
    [
        "check list.csv",
        "train list.csv -o model.zarr",
        "evaluate model.zarr list.csv",
        "evaluate model.zarr --gallery list.csv --probes list.csv",
        "evaluate model.zarr --gallery list.csv --probes list.csv --distractors list.csv",
        "experiment baselines list.csv -o out",
        "experiment baselines --split list.csv list.csv -o out",
    ],
)
def test_commands(command):
    options = [f"--{usual}-column={own}" for usual, own in COLUMNS.items()]
    done = CliRunner().invoke(main, [*command.split(), *options])
    assert (done.exit_code, FAULT in done.output) == (2, True), done.output


@pytest.mark.parametrize(
    ("function", "first"), [("train", []), ("evaluate", ["m.zarr"]), ("experiment", ["baselines"])]
)
def test_functions(function, first):
    with pytest.raises(citp.InputError, match=FAULT):
        getattr(citp, function)(*first, "list.csv", columns=COLUMNS)
