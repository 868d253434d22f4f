"""What a sample of a gallery's people says about one photo: who is like it, and how they score.

What a sketch and a photo share by population and source adds to their score just as identity does.
Only other people's photos of the same kind show how much.
"""

from typing import NamedTuple

import numpy as np

from citp_dask.compiled.products import inner_products
from citp_dask.confidence.tail import as_normal, normal_tail

NEIGHBOURS = 20
SAME_FACE = 0.65  # of the way from two strangers' cosine to that of two copies
# A photo is rebuilt from the sample's by ridge regression, and its *support* is the sum of the
# weights. That is near one for a kind of photo that the sample has many of, however many kinds it
# has, and near zero for any other. With this ridge, a handful of a kind do not count as many.
RIDGE = 2.0
OUTSIDER_SUPPORT = 0.25  # as a share of a member's, since any two sources have something in common
LEAST_SUPPORT_SPREAD = 0.15


class Likeness(NamedTuple):
    """For each photo, (photo,)."""

    share: np.ndarray  # of the people most like it, who would reach its score
    outsider: np.ndarray  # the likelihood ratio of its being of a kind that the sample lacks


class Peers:
    """From int8 templates (person, axis). `kept` are those that are no copy of an earlier one."""

    def __init__(self, templates: np.ndarray) -> None:
        gram = cosines(templates, templates)
        usual = np.median(gram[0::2, 1::2]) if len(gram) > 1 else 0
        # The limit is for a gallery that is mostly copies.
        self.same_face = SAME_FACE + (1 - SAME_FACE) * float(np.clip(usual, 0, 0.5))
        self.kept = np.flatnonzero(~self._repeats(gram))
        self._templates, gram = templates[self.kept], gram[np.ix_(self.kept, self.kept)]
        self._inverse = np.linalg.inv(gram + RIDGE * np.eye(len(gram)))
        self._weights = self._inverse.sum(axis=1)
        self._support = 1 - self._weights / np.diag(self._inverse)  # of each, by all the others

    def __len__(self) -> int:
        return len(self.kept)

    def repeats(self, templates: np.ndarray) -> np.ndarray:
        """Whether each template shows the face of an earlier one."""
        return self._repeats(cosines(templates, templates))

    def likeness(
        self,
        templates: np.ndarray,
        scores: np.ndarray,
        peer_scores: np.ndarray,
        is_own: np.ndarray,
        least_spread: float,
    ) -> Likeness:
        """For photos with these `scores`. `is_own` (photo, peer) marks who is known to be them."""
        similar = cosines(templates, self._templates)
        is_own = is_own | (similar > self.same_face)
        shares, outsiders = np.zeros(len(scores)), np.ones(len(scores))
        for i, (own, row) in enumerate(zip(is_own, similar, strict=True)):
            others = np.flatnonzero(~own)
            # The nearest may be the same person, in another photo and under another name.
            others = others[np.argsort(-row[others], kind="stable")][1:]
            if len(others) >= NEIGHBOURS / 2:  # Fewer have no kinds to tell apart.
                shares[i] = _share(scores[i], row[others], peer_scores[others], least_spread)
            if len(others):
                outsiders[i] = self._outsider(row, np.flatnonzero(own))
        return Likeness(shares, outsiders)

    def _repeats(self, gram: np.ndarray) -> np.ndarray:
        return np.tril(gram > self.same_face, -1).sum(axis=1) > 0

    def _outsider(self, similar: np.ndarray, own: np.ndarray) -> float:
        """From the photo's cosines with the sample, of which the rows `own` are left out."""
        inverse = self._inverse[own]
        weights = self._weights - np.linalg.solve(inverse[:, own], self._weights[own]) @ inverse
        support, members = similar @ weights, np.delete(self._support, own)
        usual, spread = max(np.median(members), 0), max(members.std(), LEAST_SUPPORT_SPREAD)
        support = min(support, usual)  # More than a member's is no surer sign of being one.
        squares = (support - usual) ** 2 - (support - OUTSIDER_SUPPORT * usual) ** 2
        return float(np.exp(min(squares / (2 * spread**2), 50)))


def cosines(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(some, others). The products are exact, so a figure is the same in any batch."""
    squares = (np.einsum("ij,ij->i", x, x, dtype=np.int32).clip(1) for x in (some, others))
    return inner_products(some, others) / np.outer(*map(np.sqrt, squares))


def _share(score: float, similar: np.ndarray, scores: np.ndarray, least_spread: float) -> float:
    """How rare the score is beside the neighbours'. The other people come most `similar` first."""
    # A few who are far nearer than the rest are the photo's own kind, and take most of the weight.
    near = similar[: NEIGHBOURS + 1]
    weights = (near - near[-1]) ** 2 + 1e-12
    weights /= weights.sum()
    # How people who are equally like the photo differ in score. Its own kind may differ more.
    x, y, freedom = similar - similar.mean(), scores - scores.mean(), len(scores) - 2
    unexplained = max(y @ y - (x @ y) ** 2 / max(x @ x, 1e-12), 0) / freedom
    spread = max(np.sqrt(unexplained), scores[:NEIGHBOURS].std(ddof=1), least_spread)
    t = (score - weights @ scores[: len(near)]) / (spread * np.sqrt(1 + weights @ weights))
    return float(normal_tail(as_normal(np.array([t]), freedom))[0])
