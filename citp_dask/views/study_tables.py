"""A study's tables for reading: percentages, with a column for each measure."""

import pandas as pd

HEADINGS = {
    "vr_at_far_0.001": "VR at 0.1% FAR",
    "rank1": "Rank 1",
    "rank10": "Rank 10",
    "eer": "EER",
}
# The escaping of pandas leaves out the index's names, and characters that print as others.
_LATEX = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {special: f"{{{special}}}" for special in "[]*"}  # or they would belong to the \\ before them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "\n": " ",
        "\r": " ",
    }
)


def summary_cells(summary: pd.DataFrame) -> pd.DataFrame:
    """Mean ± standard deviation over the splits, and the mean interval."""
    spread = (" ± " + _percent(summary["std"])).where(summary.splits > 1, "")
    return _wide(summary, _percent(summary["mean"]) + spread + _ends(summary), ["configuration"])


def split_cells(splits: pd.DataFrame) -> pd.DataFrame:
    """Each split's rates and their intervals."""
    return _wide(splits, _percent(splits.rate) + _ends(splits), ["configuration", "split"])


def difference_cells(differences: pd.DataFrame) -> pd.DataFrame:
    """Each paired difference in points, its interval and its p-value."""
    signed = (100 * differences.difference).map("{:+.2f}".format)
    p_values = differences.p_value.map(lambda p: "p < 0.001" if p < 0.001 else f"p = {p:.2g}")
    cells = signed + _ends(differences, " to ") + ", " + p_values
    return _wide(differences, cells, ["configuration"])


def as_latex(cells: pd.DataFrame) -> str:
    """A tabular for the booktabs package."""
    header, *rows = (
        " & ".join(str(cell).translate(_LATEX) for cell in row) + r" \\"
        for row in (cells.columns, *cells.values)
    )
    start = rf"\begin{{tabular}}{{l{'r' * (cells.shape[1] - 1)}}}"
    return "\n".join(
        [start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""]
    )


def _ends(table: pd.DataFrame, between: str = "-") -> pd.Series:
    return " (" + _percent(table.low) + between + _percent(table.high) + ")"


def _wide(table: pd.DataFrame, cells: pd.Series, keys: list[str]) -> pd.DataFrame:
    wide = table[keys].drop_duplicates().rename(columns=str.capitalize).reset_index(drop=True)
    return wide.assign(
        **{heading: cells[table.measure == name].to_numpy() for name, heading in HEADINGS.items()}
    )


def _percent(rates: pd.Series) -> pd.Series:
    return (100 * rates).map("{:.2f}".format)
