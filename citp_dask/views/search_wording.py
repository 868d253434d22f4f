"""How a search's figures and cautions are put, alike in a terminal, a notebook and a report."""

LEADS_NOTICE = "These results are investigative leads, not identifications."
NONE_STANDS_OUT = "No candidate stands out: a stranger could well score as high as the first."
ONLY_AMONG_NEW = (
    "The first candidate is unusual among the new photos only. In the whole gallery, a stranger "
    "could well score as high."
)
FEW_ALIKE = (
    "The gallery has too few people like the first candidate to show how such strangers score, so "
    "the figures are upper bounds."
)
NO_REFERENCE = (
    "For a false-accept rate, give photos of other people like this one: --reference GALLERY_OR_DIR"
)
SMALL_REFERENCE = "No false-accept rate: the reference has fewer than five other people."
FAR_MEANING = (
    "The false-accept rate: the share of the people searched who would score as high by chance. It "
    "is judged by the gallery's other people, above all by those like the candidate."
)
STRANGERS_MEANING = (
    "How many of the people searched would score as high by chance: the FAR times their number. It "
    "is not the probability that the candidate is, or is not, the person."
)


def far_text(far: float, is_bound: bool) -> str:
    return f"{'<' if is_bound else ''}{far:.2g}"


def strangers_text(expected: float, is_bound: bool = False) -> str:
    """The estimate extrapolates, so small values are not told apart."""
    if expected < 0.01:
        return "<0.01"
    return "<" * is_bound + (f"{expected:.2g}" if expected < 10 else f"{expected:,.0f}")


def people_text(searched: int, filtered_out: int, failed: int) -> str:
    return (
        f"People: {searched:,} searched, {filtered_out:,} filtered out, {failed:,} failed to enrol."
    )
