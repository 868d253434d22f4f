"""Users' text stays text in a terminal."""

import io
import unicodedata
from contextlib import redirect_stdout

import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from citp_dask import read_pairs
from citp_dask.cli.main import main
from citp_dask.cli.terminal import echo, one_line, table

# These would set the window's title, clear the screen and go back over the line.
ESCAPES, SHOWN = "\x1b]0;x\x07\x1b[2J\x9b\b!", r"\x1b]0;x\x07\x1b[2J\x9b\x08!"


def citp(*arguments):
    # With colour, Click passes escapes on as it does to a terminal.
    run = CliRunner().invoke(main, list(map(str, arguments)), color=True)
    assert not set("\x1b\x07\x9b\b") & set(run.output)
    return run


@given(st.text(st.characters(codec=None)))
def test_a_cell_is_one_line_without_control_characters(text):
    shown = one_line(text)
    assert not {unicodedata.category(letter) for letter in shown} & {"Cc", "Cs", "Zl", "Zp"}
    assert shown == text or not text.isprintable()


def test_columns_line_up_with_wide_letters_and_line_breaks():
    assert table([["山田", 1], ["a\nb", 22], ["é", 3]]) == ["山田    1", r"a\nb   22", "é       3"]


@pytest.mark.parametrize(
    "arguments", [["info", ESCAPES], ["info", "a", ESCAPES], ["train", ESCAPES, "-o", "m"]]
)
def test_errors_show_escapes(arguments):
    run = citp(*arguments)
    assert run.exit_code == 2
    assert SHOWN in run.stderr


def test_groups_and_warnings_show_escapes(model, demo_data, tmp_path):
    model.save(tmp_path / "model")
    (broken := tmp_path / f"{ESCAPES}.png").write_bytes(b"not an image")
    pairs = read_pairs(demo_data.test)[:3]
    listed = pd.read_csv(demo_data.test)[:3].assign(
        photo=[pair.photo.path for pair in pairs],
        sketch=[broken, *(pair.sketch.path for pair in pairs[1:])],
        sex=[ESCAPES, "two\nlines", "f"],
    )
    listed.to_csv(tmp_path / "pairs.csv", index=False)
    run = citp("evaluate", tmp_path / "model", tmp_path / "pairs.csv", "--by", "sex")
    assert SHOWN in run.stdout and r"two\nlines" in run.stdout
    assert SHOWN in run.stderr


def test_output_in_a_windows_code_page_spells_out_the_letters_that_it_lacks():
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252")) as output:
        echo("Zoë, Łukasz")
    assert output.buffer.getvalue().strip() == b"Zo\xeb, \\u0141ukasz"
