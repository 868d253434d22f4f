"""All that the commands print goes through here, so that users' text stays text."""

import re
import sys
from collections.abc import Iterable, Sequence
from unicodedata import combining, east_asian_width

import click

# Control characters other than the line feed, the marks that reorder or break a line, and the
# surrogates that stand for a file name's undecodable bytes.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with whatever a terminal would obey spelled out, as Python spells it."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """`printable`, for a name or a cell, where a line break could pass for the next row."""
    return printable(text).replace("\n", r"\n")


def echo(message: object, err: bool = False) -> None:
    """Print to standard output, or with `err` to standard error."""
    # Windows gives redirected output a code page, which lacks the letters of many names.
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    text = printable(str(message)).encode(encoding, "backslashreplace").decode(encoding)
    click.echo(text, err=err)  # noqa: TID251


def table(rows: Iterable[Sequence[object]], sides: str = "<", gap: int = 3) -> list[str]:
    """The lines of a table. `sides` has < or > for the first columns; the others go right."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, side: str, width: int) -> str:
        space = " " * (width - _width(cell))
        return cell + space if side == "<" else space + cell

    sides = sides.ljust(len(widths), ">")
    return [(" " * gap).join(map(padded, row, sides, widths)).rstrip() for row in cells]


def _width(text: str) -> int:
    """In a terminal's columns. Rich has this too, but is too slow to import for a search."""
    return sum(2 if east_asian_width(c) in ("W", "F") else 1 for c in text if not combining(c))
