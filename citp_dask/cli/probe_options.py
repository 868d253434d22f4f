"""Options that take a style, or parts of the face, out of a sketch."""

import click

style_option = click.option(
    "--style",
    metavar="DIR_OR_CSV",
    help="Three or more other sketches by the same artist or program, to take their style out. "
    "A list may give their photos too.",
)
ignore_option = click.option(
    "--ignore",
    multiple=True,
    metavar="hair|eyes|lower-face|MASK.png",
    help="What the witness did not see. It is left out of the comparison. Repeat for more.",
)
