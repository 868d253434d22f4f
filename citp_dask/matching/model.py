"""A trained model: all that matching needs, and a record of its training."""

from __future__ import annotations

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import zarr

from citp_dask.config import Settings
from citp_dask.descriptors.cite import Cite
from citp_dask.descriptors.protocol import describe
from citp_dask.errors import ImageError, InputError
from citp_dask.faces.chips import Face, load_face
from citp_dask.features.patterns import Chip, crop_face
from citp_dask.inputs.files import reading_ahead
from citp_dask.inputs.images import Picture, read_image
from citp_dask.inputs.probes import Probe, as_probe
from citp_dask.inputs.records import ImageRef, ImageSource, as_ref, refuse
from citp_dask.matching import model_format
from citp_dask.matching.matcher import Matcher
from citp_dask.matching.model_store import holds_model, open_model, read_model, save_model
from citp_dask.matching.probes import encode_probes
from citp_dask.matching.record import TrainingRecord
from citp_dask.storage.contents import Contents, write_contents
from citp_dask.storage.stores import Location, resolve
from citp_dask.trees.tree import Tree

Image = ImageSource | ImageRef


class Encoded(NamedTuple):
    """An image's aligned face, and that face's template."""

    face: Face
    template: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Model(Matcher):
    """Made by `train` or `Model.load`. A score depends on no other photo or probe."""

    settings: Settings
    record: TrainingRecord
    detector: bytes | None
    any_face: bool = False  # see `accepting`

    @classmethod
    def load(cls, location: Location, descriptors: Any = ()) -> Model:
        """From a store or a .zip file. `descriptors` are your own classes or functions in it."""
        return cls.read(open_model(location), descriptors)

    def save(self, location: Location, overwrite: bool = False, names: bool = True) -> None:
        """Write a Zarr store, or one file if `location` ends in .zip, whole or not at all.

        A different model stays, unless `overwrite`. Without `names`, the training subjects' names
        are left out.
        """
        contents = self.contents
        if not names:  # A model of version 1 must be packed anew, and so gets a new identity.
            current = model_format.version_of(contents) == model_format.VERSION
            contents = model_format.without_names(contents if current else replace(self).contents)
        if holds_model(location) and not overwrite:
            if read_model(open_model(location))[0].digest() == contents.digest():
                return
            raise InputError(
                f"{location} holds a different model. Use overwrite=True to replace it."
            )
        save_model(location, contents)

    @classmethod
    def read(cls, group: zarr.Group, descriptors: Any = ()) -> Model:
        contents, identity = read_model(group)
        model = cls(**model_format.unpack(contents, descriptors))
        model.__dict__.update(contents=contents, identity=identity)
        return model

    def write(self, group: zarr.Group) -> None:
        write_contents(group, self.contents, identity=self.identity)

    @cached_property
    def contents(self) -> Contents:
        """As a store holds it. A loaded model keeps what was stored, and so its identity."""
        return model_format.pack(self, self.settings, self.record, self.detector)

    @cached_property
    def identity(self) -> str:
        """A SHA-256 of everything in the model."""
        return model_format.identity_of(self.contents)

    @property
    def trees(self) -> list[Tree]:
        """Every pattern's trees, one after another."""
        return [tree for cite in self._cites for tree in cite.trees]

    def accepting(self, any_face: bool) -> Model:
        """The same model. With `any_face`, one of the demo's faces accepts other images too."""
        if not any_face:
            return self
        model = copy(self)  # which keeps the identity
        model.__dict__["any_face"] = True
        return model

    def face(self, image: Image, thumbnail: bool = False, masked: bool = False) -> Face:
        """Read and align an image as the model's training images were."""
        ref = as_ref(resolve(image) if isinstance(image, str | os.PathLike) else image)
        if self.record.synthetic and not self.any_face and not _is_synthetic(ref):
            raise InputError(
                f"This model knows only the demo's synthetic faces, so its scores for {ref.path} "
                "would mean nothing. Train one on real pairs, or insist with --allow-synthetic "
                "(allow_synthetic=True in Python)."
            )
        return load_face(
            ref, self.settings.align, self.detector, thumbnail, self.settings.detection, masked
        )

    def encode(
        self, images: Sequence[Image], side: str, thumbnail: bool = False
    ) -> list[Encoded | ImageError]:
        """Each image's face and template, or why it has none. `side` is "photo" or "sketch"."""
        faces: list[Face | ImageError] = []
        with reading_ahead(image.path for image in images if isinstance(image, ImageRef)):
            for image in images:
                try:
                    faces.append(self.face(image, thumbnail))
                except ImageError as error:
                    faces.append(ImageError(str(error)))  # A traceback would hold the pixels.
        templates = iter(self.templates([face for face in faces if isinstance(face, Face)], side))
        return [Encoded(f, next(templates)) if isinstance(f, Face) else f for f in faces]

    def verify(
        self,
        photo: Image,
        sketch: Image | Probe,
        allow_synthetic: bool = False,
        *,
        style: Any = None,
        ignore: Any = (),
        reference: Any = None,
        case: str | None = None,
        examiner: str | None = None,
        note: str | None = None,
    ) -> dict[str, Any]:
        """The `score` of one photo and one sketch, its `far`, and whether that `far_is_bound`.

        Two images alone give no rate, so `far` is None without a `reference` of at least five other
        people who are like the one in the photo: a gallery, or a folder or list of photos.
        `case`, `examiner` and `note` go into that gallery's log. `style` and `ignore` are those of
        a `Probe`.
        """
        model, probe = self.accepting(allow_synthetic), as_probe(sketch, style, ignore)
        both = all_encoded([*model.encode([photo], "photo"), *encode_probes(model, [probe])])
        score = self.compare(both[1].template[None], both[0].template[None]).item()
        rate = None
        if reference is not None:
            from citp_dask.gallery.references import reference_rate

            rate = reference_rate(model, reference, both[0].template, both[1], case, examiner, note)
        far, is_bound = rate or (None, False)
        return {"score": score, "far": far, "far_is_bound": is_bound}

    def codes(self, face: Face, side: str) -> list[np.ndarray]:
        """The face's code image under each of `trees`."""
        chip = Chip.of(face)
        return [c for cite in self._cites for c in cite.codes(crop_face(chip, cite.pattern), side)]

    def explain(self, photo: Face | Image, sketch: Face | Image | Probe) -> np.ndarray:
        """Each pixel's support for the match, over the photo's chip. The sum is the cosine.

        Descriptors that cannot tell where their share of the score lies are left out.
        """
        if isinstance(sketch, Face):
            [template] = self.templates([sketch], "sketch")
        else:
            template = all_encoded(encode_probes(self, [as_probe(sketch)]))[0].template
        return self.support(photo if isinstance(photo, Face) else self.face(photo), template)[0]

    def support(self, photo: Face, sketch: np.ndarray) -> tuple[np.ndarray, float]:
        """`explain` for a sketch's template, and the share of the score that the map explains."""
        chip = Chip.of(photo)
        described = [describe(each, [chip], "photo") for each in self.descriptors]
        channels = [channel[0] for own in described for channel in own]
        terms = self.classifier.terms(channels, sketch)
        remaining = iter(terms)
        maps = [
            each.explain(chip, list(islice(remaining, len(own))))
            for each, own in zip(self.descriptors, described, strict=True)
        ]
        if all(support is None for support in maps):
            raise ImageError("This model's descriptors cannot show which regions support a match.")
        support = np.sum([support for support in maps if support is not None], axis=0)
        placed = float(support.sum())
        rest = sum(float(np.vdot(*term)) for term in terms) - placed
        return support, abs(placed) / max(abs(placed) + abs(rest), 1e-12)

    def info(self) -> dict[str, Any]:
        trees = self.trees
        information = [tree.mutual_information for tree in trees]
        return {
            "identity": self.identity,
            "preset": self.settings.preset,
            "align": self.settings.align,
            "synthetic": self.record.synthetic,
            "training_pairs": self.record.pairs,
            "training_people": self.record.people,
            "descriptors": [choice.name for _, choice in self.settings.choices],
            "patterns": len(self.settings.patterns),
            "trees": len(trees),
            "mean_information": round(float(np.mean(information)), 4) if trees else None,
            "template_bytes": self.template_size,
            "lowest_far": self.calibration.resolution,
            "holds_detector": self.detector is not None,
            "trained_by": f"citp-dask {self.record.version}",
            "settings": self.settings.model_dump(mode="json"),
        }

    def __repr__(self) -> str:
        trained = f"{self.settings.preset} preset, {self.record.pairs} pairs"
        return f"<Model {self.identity[:12]}: {trained}>"

    def _repr_html_(self) -> str:
        from citp_dask.views.html import summary_html

        return summary_html("Model", {k: v for k, v in self.info().items() if k != "settings"})

    @property
    def _cites(self) -> list[Cite]:
        return [each for each in self.descriptors if isinstance(each, Cite)]


def as_model(model: Model | Location) -> Model:
    """A model that is given as itself, or by its store."""
    return model if isinstance(model, Model) else Model.load(model)


def all_encoded(results: Sequence[Any]) -> list[Any]:
    """The results of `Model.encode`, or one error that names every image that failed."""
    refuse([str(result) for result in results if isinstance(result, ImageError)])
    return list(results)


def _is_synthetic(ref: ImageRef) -> bool:
    data = read_image(ref)
    try:
        return Picture(data).synthetic
    except InputError:
        return True  # loading the face will name the fault
