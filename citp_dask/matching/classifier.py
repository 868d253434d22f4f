"""From descriptors to coordinates, from those to templates, and from templates to scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from citp_dask.compiled.products import inner_products
from citp_dask.config import INT8_MAX
from citp_dask.errors import InputError
from citp_dask.matching.fusion import Fusion
from citp_dask.matching.templates import (
    cosines,
    damping,
    hubness,
    round_part,
    standardizer,
    unit_rows,
)

BROAD_AXES, PHOTOS_PER_AXIS = 16, 30


class Projection(NamedTuple):
    """A channel's share of a part. For each half: (descriptor - mean) @ weights.T * scale."""

    mean: np.ndarray  # float32 (side, half, feature)
    weights: np.ndarray  # int8 (half, axis, feature)
    scale: np.ndarray  # float32 (half, axis)

    @classmethod
    def rounded(cls, mean: np.ndarray, weights: np.ndarray) -> "Projection":
        scale = np.maximum(np.abs(weights).max(axis=2) / INT8_MAX, np.float32(1e-30))
        return cls(mean, np.rint(weights / scale[..., None]).astype(np.int8), scale)

    def apply(self, descriptors: np.ndarray, side: int) -> np.ndarray:
        """(image, half * axis) from (image, half, feature)."""
        return self.on_axes(descriptors - self.mean[side])

    def on_features(self, coordinates: np.ndarray) -> np.ndarray:
        """The weights (half, feature) that a product with these coordinates puts on features."""
        scaled = coordinates[: self.scale.size].reshape(self.scale.shape) * self.scale
        return np.einsum("ha,haf->hf", scaled.astype(np.float32), self.weights)

    def on_axes(self, centred: np.ndarray) -> np.ndarray:
        x = centred.transpose(1, 0, 2)
        # As many digits as int16 holds, and few enough that no sum can overflow int32.
        size = np.abs(x).max(axis=2, keepdims=True) + np.float32(1e-20)
        total = np.rint(np.abs(x) * (256 / size)).astype(np.int64).sum(axis=2, keepdims=True)
        gain = np.minimum(2**15 - 1, 2**31 / (total + x.shape[2])) / size
        whole = np.rint(x * gain).astype(np.int16)
        products = np.stack(list(map(inner_products, whole, self.weights)))
        return np.hstack(list(products / gain * self.scale[:, None]))


@dataclass(frozen=True, eq=False)
class Classifier:
    parts: Sequence[Sequence[int]]  # the channels of each part
    projections: Sequence[Projection]  # one for each channel
    fusion: Fusion
    cohort: np.ndarray  # int8 (photo, template): training photos, or none
    cohort_share: float  # see `standardizer`
    hub_damping: float  # see `damping`

    @cached_property
    def sizes(self) -> list[int]:
        """Each part's number of coordinates."""
        return [max(self.projections[c].scale.size for c in part) for part in self.parts]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each part lies in a template."""
        return [slice(a, b) for a, b in pairwise(np.cumsum([0, *self.sizes]).tolist())]

    def coordinates(self, channels: Sequence[np.ndarray], side: int) -> list[np.ndarray]:
        """Each part's (image, axis), from each channel's (image, half, feature)."""
        totals = [np.zeros((len(channels[0]), size)) for size in self.sizes]
        for part, total in zip(self.parts, totals, strict=True):
            for share in (self.projections[c].apply(channels[c], side) for c in part):
                total[:, : share.shape[1]] += share  # A channel may lack the second half.
        return totals

    def templates(self, coordinates: Sequence[np.ndarray]) -> np.ndarray:
        """int8 (image, template). Of each part's coordinates, only the direction counts."""
        return np.hstack(list(map(round_part, coordinates, self.fusion.lengths(self.sizes))))

    def damped(self, photos: np.ndarray) -> np.ndarray:
        """Photos' templates, made shorter where they resemble many of the cohort."""
        if not self.hub_damping:
            return photos
        own = hubness(inner_products(photos, self.cohort))
        scaled = photos * damping(own, self._cohort_hubness, self.hub_damping)[:, None]
        return np.rint(scaled).clip(-INT8_MAX, INT8_MAX).astype(np.int8)

    @cached_property
    def _cohort_hubness(self) -> np.ndarray:
        return hubness(inner_products(self.cohort, self.cohort))

    @cached_property
    def broad_axes(self) -> np.ndarray:
        """Unit rows (axis, template) along which the cohort's photos differ most."""
        cohort, count = self.cohort, min(len(self.cohort) // PHOTOS_PER_AXIS, BROAD_AXES)
        mixes = np.linalg.eigh(inner_products(cohort, cohort))[1][:, ::-1][:, :count]
        return unit_rows(mixes.T @ cohort)

    def scorer(self, sketches: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """What scores these sketches' templates against photos', as (sketch, photo)."""
        size, fusion = sum(self.sizes), self.fusion
        unit = np.linalg.norm(fusion.lengths(self.sizes)) ** -2

        def against(photos: np.ndarray) -> np.ndarray:
            if any(t.dtype != np.int8 or t.shape[1:] != (size,) for t in (sketches, photos)):
                raise InputError(f"This model's templates are int8 rows of {size} numbers.")
            if fusion.of_distances:
                return fusion.fuse(cosines(sketches[:, s], photos[:, s]) for s in self.spans)
            return inner_products(sketches, photos) * unit

        cohort = against(self.cohort)
        if self.hub_damping:
            cohort *= damping(self._cohort_hubness, self._cohort_hubness, self.hub_damping)
        standardize = standardizer(cohort, self.cohort_share)
        return lambda photos: standardize(against(photos))

    def raw_scores(self, sketches: np.ndarray, photos: np.ndarray, mirrored: bool) -> np.ndarray:
        """(sketch, photo) from the parts' cosines alone, with no damping and no cohort.

        Where halves are `mirrored` ones, the asymmetric half counts twice, since a source or a
        population adds nothing to it.
        """

        def of_part(part: Sequence[int], span: slice) -> np.ndarray:
            a, b = (unit_rows(side[:, span]) for side in (sketches, photos))
            a[:, self.projections[part[0]].scale.shape[1] :] *= 1 + mirrored
            return np.einsum("sa,pa->sp", a, b)

        return self.fusion.mean(map(of_part, self.parts, self.spans))

    def terms(self, photo: Sequence[np.ndarray], sketch: np.ndarray) -> list[np.ndarray]:
        """For each channel, (2, half, feature): the photo's centred values, and weights on them.

        The products add up to the weighted sum of the parts' cosines with the sketch's template.
        """
        terms, scales = [], self.fusion.weights / self.fusion.lengths(self.sizes)
        coordinates = self.coordinates([channel[None] for channel in photo], 0)
        for part, span, z, factor in zip(self.parts, self.spans, coordinates, scales, strict=True):
            direction = sketch[span] * (factor / max(np.linalg.norm(z), 1e-30))
            for c in part:
                own = self.projections[c]
                terms.append(np.stack([photo[c] - own.mean[0], own.on_features(direction)]))
        return terms
