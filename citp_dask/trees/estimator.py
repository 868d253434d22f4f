"""The CITP forest on its own, in scikit-learn's conventions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import dask
import numpy as np
import zarr
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from citp_dask.cluster.job import Job
from citp_dask.config import ForestSettings, validated
from citp_dask.errors import InputError
from citp_dask.storage.samples import checked
from citp_dask.trees.growth import grow_forest
from citp_dask.trees.rounding import ArraySamples, Rounding
from citp_dask.trees.tree import Tree, side_index

if TYPE_CHECKING:
    from distributed import Client

DEFAULTS = ForestSettings()
ENCODE_ROWS = 2**16
MAX_WIDTH = 512


class SketchSide(BaseEstimator):
    """The sketch vectors' `n_features_in_` and `feature_names_in_`, for scikit-learn to check."""


class CITPForest(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Quantize paired vectors so that the two sides' codes share as much information as possible.

    Parameters
    ----------
    n_trees, n_leaves
        A tree has fewer leaves where the pairs run out or have nothing in common.
    randomized
        Section 2.4's forest. If false, the one deterministic tree of section 2.3.
    n_subsets, subset_share
        How many random sub-vectors a node tries, and the share of the features in each.
    n_eigenvectors, n_mixes
        How many leading CCA eigenvectors a sub-vector gives, and how many random mixes of them.
    n_thresholds
        Thresholds a side, spread evenly over median +- MAD.
    ridge
        The CCA's regularization, for vectors of about unit length.
    min_pairs
        A node that fewer pairs reach stays a leaf.
    search_pairs
        A node with more pairs is searched on a sample of about this many; 0 takes all.
    screen_pairs, n_finalists
        Candidates are screened on about this many pairs (0 takes all), and the best are scored in
        full. `search_pairs=0, screen_pairs=0, n_finalists=200` is the paper's exhaustive search.
    random_state
        The same seed gives the same forest on any number of workers.

    Attributes
    ----------
    trees_ : list of Tree
    mutual_information_ : ndarray (n_trees,)
        Between the two sides' codes of all training pairs, in nats.
    n_features_in_, feature_names_in_
        Of the photo vectors. There are names only if they came as a data frame.
    sketch_side_ : SketchSide
        The same two attributes, of the sketch vectors.
    """

    def __init__(
        self,
        n_trees: int = DEFAULTS.n_trees,
        n_leaves: int = DEFAULTS.n_leaves,
        *,
        randomized: bool = DEFAULTS.randomized,
        n_subsets: int = DEFAULTS.n_subsets,
        subset_share: float = DEFAULTS.subset_share,
        n_eigenvectors: int = DEFAULTS.n_eigenvectors,
        n_mixes: int = DEFAULTS.n_mixes,
        n_thresholds: int = DEFAULTS.n_thresholds,
        ridge: float = DEFAULTS.ridge,
        min_pairs: int = DEFAULTS.min_pairs,
        search_pairs: int = DEFAULTS.search_pairs,
        screen_pairs: int = DEFAULTS.screen_pairs,
        n_finalists: int = DEFAULTS.n_finalists,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_trees = n_trees
        self.n_leaves = n_leaves
        self.randomized = randomized
        self.n_subsets = n_subsets
        self.subset_share = subset_share
        self.n_eigenvectors = n_eigenvectors
        self.n_mixes = n_mixes
        self.n_thresholds = n_thresholds
        self.ridge = ridge
        self.min_pairs = min_pairs
        self.search_pairs = search_pairs
        self.screen_pairs = screen_pairs
        self.n_finalists = n_finalists
        self.random_state = random_state

    def fit(self, X: Any, y: Any, client: Client | None = None) -> Self:
        """Grow the trees on photo vectors `X` and sketch vectors `y`; row i of each is a pair.

        They are data frames or NumPy, Dask, xarray or Zarr arrays (pair, feature). Runs on
        `client`, else on the current client, else on local threads. Features are scaled and
        rounded to 8 bits; int8 input is used as it is.
        """
        if y is None:
            raise InputError(
                "CITPForest requires y to be passed, but the target y is None. "
                "Give the sketch vectors as y."
            )
        settings = validated(
            ForestSettings, {name: getattr(self, name) for name in ForestSettings.model_fields}
        )
        photo, sketch = _matrix(X, "photo"), _matrix(y, "sketch")
        if photo.shape[0] != sketch.shape[0]:
            raise InputError(
                f"{photo.shape[0]} photo vectors cannot pair with {sketch.shape[0]} sketch vectors."
            )
        if not photo.shape[0]:
            raise InputError("There are no pairs to fit the forest on.")
        if max(photo.shape[1], sketch.shape[1]) > MAX_WIDTH:
            raise InputError(f"Vectors may have {MAX_WIDTH} features at most. Reduce them first.")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        with Job(client) as job:
            roundings = Rounding.fit(photo), Rounding.fit(sketch)
            self.trees_ = grow_forest(job, ArraySamples((photo, sketch), roundings), settings, seed)
        self.roundings_ = roundings
        self.sketch_side_ = SketchSide()
        self._check_features(X, photo, "photo", reset=True)
        self._check_features(y, sketch, "sketch", reset=True)
        self._n_features_out = len(self.trees_)
        self.mutual_information_ = np.array([tree.mutual_information for tree in self.trees_])
        return self

    def encode(self, x: Any, side: str) -> Any:
        """Codes (n, n_trees) of "photo" or "sketch" vectors. A Dask array gives a Dask array."""
        check_is_fitted(self)
        args = (self.trees_, self.roundings_[side_index(side)], side)
        given, x = x, _matrix(x, side)
        self._check_features(given, x, side, reset=False)
        if dask.is_dask_collection(x):
            x = x.rechunk({1: -1})
            chunks, meta = (x.chunks[0], (len(self.trees_),)), np.empty((0, 0), np.int32)
            return x.map_blocks(_encode, args, chunks=chunks, meta=meta)
        return _encode(x, args)

    def transform(self, X: Any) -> Any:
        """The codes of photo vectors, the side that `fit` takes first."""
        return self.encode(X, "photo")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = []  # Codes are integers.
        return tags

    def _check_features(self, given: Any, matrix: Any, side: str, reset: bool) -> None:
        """Note, or compare, the number of features and a data frame's column names."""
        owner = self if side == "photo" else self.sketch_side_
        with _as_input_error(side):
            x = given if hasattr(given, "columns") else matrix
            validate_data(owner, x, reset=reset, skip_check_array=True)


def _matrix(x: Any, side: str) -> Any:
    """(pair, feature). Dask and Zarr arrays stay where they are."""
    x = checked(x)
    if hasattr(x, "dims"):  # xarray
        x = x.data
    if not isinstance(x, zarr.Array) and not dask.is_dask_collection(x):
        with _as_input_error(side):
            # Rounding finds values that are not finite, in the pass that it makes anyway.
            x = check_array(
                x, ensure_all_finite=False, ensure_min_samples=0, ensure_2d=side == "photo"
            )
        if x.ndim == 1:
            x = x[:, None]  # As with scikit-learn's targets, a single feature needs no second axis.
    if x.ndim != 2 or not x.shape[1] or x.dtype.kind not in "biuf":
        raise InputError(f"Expected real numbers (pair, feature), not {x.dtype} {x.shape}.")
    return x.compute_chunk_sizes() if np.isnan(x.shape).any() else x


@contextmanager
def _as_input_error(side: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"The {side} vectors (pair, feature) cannot be used. {error}") from error


def _encode(x: Any, forest: tuple[list[Tree], Rounding, str]) -> np.ndarray:
    trees, rounding, side = forest
    codes = np.empty((x.shape[0], len(trees)), np.int32)
    missing = trees[0].weights.shape[2] - x.shape[1]  # where this side is the narrower one
    for start in range(0, x.shape[0], ENCODE_ROWS):
        rows = rounding.apply(x[start : start + ENCODE_ROWS])
        rows = np.pad(rows, ((0, 0), (0, missing))) if missing else rows
        for number, tree in enumerate(trees):
            codes[start : start + len(rows), number] = tree.encode(rows, side)
    return codes
