"""PCA+LDA (section 3), worked out from inner products.

Descriptors are far longer than people are many, so an image is represented by its *kernel row*:
its inner products with the images of the core pairs, which are all the pairs unless there are very
many. A subspace is then a matrix of coefficients on those images, and refitting without some people
costs only small matrices. Pairs beyond the core add to the within-class scatter.

Rows are (pair, copy, side, column). Copy 0 is the image itself, and others are augmented.
Column 2 * i + side belongs to core pair i. A pair's *share* is one over its person's number of
pairs, so that every person counts alike.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from citp_dask.config import SubspaceSettings

RANK_TOLERANCE = 1e-5  # descriptors are float16, and their products float32
PAIRS_PER_PERSON = 2  # as many of a person's pairs add to the number of axes
WHITENING_FLOOR = 0.3  # of the mean variance, so that the weakest axes are not blown up
# Of the mean covariance. With the floor no axis is lost, and with the cap the few that tell data
# sets or poses apart do not drown the rest.
AGREEMENT_FLOOR, AGREEMENT_CAP = 0.3, 3


class Subspace(NamedTuple):
    """An image's coordinates are `(row - centre[side]) @ coefficients`."""

    centre: np.ndarray  # (side, column)
    coefficients: np.ndarray  # (column, axis); zero for the pairs that were left out

    def project(self, rows: np.ndarray) -> np.ndarray:
        """(pair, side, axis) from (pair, side, column)."""
        centred = (rows - self.centre).reshape(-1, rows.shape[-1])
        return (centred @ self.coefficients).reshape(len(rows), 2, -1)


def differences(rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(n, column): each photo less its sketch, plain and with one or the other augmented."""
    photos, sketches = rows[:, :, 0], rows[:, :, 1]
    both = np.concatenate([photos - sketches[:, :1], photos[:, :1] - sketches[:, 1:]], axis=1)
    both *= np.sqrt(shares)[:, None, None]
    return both.reshape(-1, rows.shape[-1])


def scatter(rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The within-class scatter of these pairs, (column, column). Scatters add up."""
    d = differences(rows, shares).astype(np.float64)
    return d.T @ d


def side_means(values: np.ndarray, shares: np.ndarray, settings: SubspaceSettings) -> np.ndarray:
    """What centres (pair, side, ...): the mean of each side, or the common one twice."""
    means = np.einsum("p,p...->...", shares / shares.sum(), values)
    return means if settings.centre_sides else np.stack([means.mean(axis=0)] * 2)


def fit_subspace(
    rows: np.ndarray, rest: np.ndarray | None, shares: np.ndarray, settings: SubspaceSettings
) -> Subspace:
    """Fit on the core pairs with `shares` above zero, and on the scatter `rest` of the others."""
    used, shares = shares > 0, shares[shares > 0]
    centre = side_means(rows[used, 0], shares, settings)
    columns, roots = np.repeat(used, 2), np.repeat(np.sqrt(shares), 2)[:, None]
    mine = rows[used][..., columns] - centre[:, columns]
    n = len(mine)
    # One person's many images must not fill the subspace with the ways in which they differ.
    counted = round(float(np.minimum(PAIRS_PER_PERSON * shares, 1).sum()))

    gram = mine[:, 0].reshape(2 * n, n, 2).transpose(1, 2, 0)
    gram = (gram - side_means(gram, shares, settings)).reshape(2 * n, 2 * n) * roots * roots.T
    variances, vectors = scipy.linalg.eigh(gram, driver="evd", check_finite=False)
    rank = int((variances > RANK_TOLERANCE * max(variances[-1], 1e-3)).sum())
    keep = slice(2 * n - min(rank, 2 * counted, settings.n_components), None)
    variances, vectors = variances[keep], vectors[:, keep]
    coefficients = np.zeros((len(columns), 1 if not rank else len(variances)), np.float32)
    if not rank:  # the descriptors are all alike
        return Subspace(centre, coefficients)
    scale = (variances / variances.mean() + WHITENING_FLOOR) ** -settings.whitening
    pca = roots * vectors * (scale / np.sqrt(variances))

    d = differences(mine, shares) @ pca
    own = (d.T @ d).astype(np.float64)
    within = own if rest is None else own + pca.T @ rest[np.ix_(columns, columns)] @ pca
    # Footnote 7's ridge, relative to the mean within-class variance.
    unit = max(np.trace(within) / len(within), 1e-6 * variances.mean())
    within = within / unit + settings.ridge * np.eye(len(within))

    if settings.lda:
        people = (mine[:, 0].mean(axis=1) @ pca * roots[::2]).astype(np.float64)
        between = people.T @ people * (4 * len(d) / n) / max(np.trace(own) / len(own), unit * 1e-6)
        ratios, axes = scipy.linalg.eigh(between, within, check_finite=False)
        ratios, axes = ratios[1 - counted :], axes[:, 1 - counted :]
        axes = axes * (1 + ratios.clip(0)) ** -settings.lda_damping
    else:
        axes = scipy.linalg.lapack.dtrtri(np.linalg.cholesky(within), lower=True)[0].T
    if settings.agreement:
        photos, sketches = (mine[:, 0, side] @ pca @ axes * roots[::2] for side in (0, 1))
        axes = axes @ _by_agreement(photos, sketches, settings.agreement)
    coefficients = np.zeros((len(columns), axes.shape[1]), np.float32)
    coefficients[columns] = pca @ axes.astype(np.float32)
    return Subspace(centre, coefficients)


def _by_agreement(photos: np.ndarray, sketches: np.ndarray, power: float) -> np.ndarray:
    """(axis, axis): a scaling that favours what photos and sketches, both (pair, axis), share."""
    cross = photos.T @ sketches
    covariances, axes = scipy.linalg.eigh(cross + cross.T, driver="evd", check_finite=False)
    relative = covariances / max(np.abs(covariances).mean(), 1e-30)
    return axes * (relative.clip(0, AGREEMENT_CAP) + AGREEMENT_FLOOR) ** power


def evened(subspace: Subspace, size: int) -> Subspace:
    """In `size` axes that vary about equally, which suits rounding and changes no distance."""
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((size, size), np.float32))[0]
    return subspace._replace(
        coefficients=subspace.coefficients @ rotation[: subspace.coefficients.shape[1]]
    )
