"""Settings, frozen and validated once."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from citp_dask.errors import InputError

SIDES = ("photo", "sketch")
INT8_MAX = 127  # what stands for 1 in samples, split weights, projections and templates
MAIN = "main"  # the group of the settings' own `descriptors`

Length = Annotated[int, Field(ge=16, le=256)]
Offset = Annotated[float, Field(ge=-256, le=256)]
Sigma = Annotated[float, Field(gt=0, le=64)]
Side = Annotated[int, Field(ge=16, le=1024)]
Point = tuple[float, float]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class ForestSettings(Frozen):
    """How trees grow (the paper's section 2). `CITPForest` describes each setting."""

    n_trees: int = Field(5, ge=1, le=100)
    n_leaves: int = Field(256, ge=2, le=2048)
    randomized: bool = True
    n_subsets: int = Field(10, ge=1)
    subset_share: float = Field(0.8, gt=0, le=1)
    n_eigenvectors: int = Field(3, ge=1)
    n_mixes: int = Field(20, ge=1)
    n_thresholds: int = Field(17, ge=2, le=255)
    ridge: float = Field(1e-4, gt=0)
    min_pairs: int = Field(40, ge=2)
    search_pairs: int = Field(12_000, ge=0)
    screen_pairs: int = Field(1_300, ge=0)
    n_finalists: int = Field(3, ge=1)


class Pattern(Frozen):
    """One way of looking at a face, with a forest of its own. The defaults are the paper's."""

    rings: tuple[Annotated[int, Field(ge=1, le=8)], ...] = Field((2,), min_length=1, max_length=4)
    shape: tuple[Length, Length] = (80, 64)
    fit: Literal["affine", "similarity"] = "affine"
    zoom: float | tuple[float, float] = 1.0  # or across and down
    shift: tuple[Offset, Offset] = (0.0, 0.0)
    gamma: float = Field(1.0, gt=0, le=4)
    dog: tuple[Sigma, Sigma] = (1.0, 2.0)
    grid: tuple[PositiveInt, PositiveInt] = (7, 5)
    window: float = Field(0.0, ge=0)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        zooms = self.zoom if isinstance(self.zoom, tuple) else [self.zoom]
        if not all(0.25 <= zoom <= 4 for zoom in zooms):
            raise ValueError("zoom is from 0.25 to 4")
        if self.dog[0] >= self.dog[1]:
            raise ValueError("dog needs the smaller sigma first")
        if self.grid[0] > self.shape[0] or self.grid[1] > self.shape[1]:
            raise ValueError("grid has more regions than shape has pixels")
        if 0 < self.window < 0.5:
            raise ValueError("window is 0, or at least half a pixel")
        return self


class SampleSettings(Frozen):
    """The pixel pairs that a forest trains on."""

    pairing: Literal["flow", "landmarks", "none"] = "flow"
    max_pairs: int = Field(2_560_000, ge=1000)
    min_pixels: int = Field(256, ge=1)
    varied: bool = False


class DescriptorSettings(Frozen):
    """From a tree's code image to a vector."""

    power: float = Field(1.0, gt=0, le=1)
    vote_floor: float = Field(0.0, ge=0)
    code_axes: int = Field(0, ge=0)
    mirror: bool = False
    head: bool = False


class NetworkInput(Frozen):
    """The crop that a face network takes, and how its grey levels are scaled."""

    shape: tuple[Side, Side]
    eyes: tuple[Point, Point]
    mouth: Point | None = None
    mean: tuple[float, float, float] = (0.0, 0.0, 0.0)
    scale: float = Field(1.0, gt=0)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        (height, width), points = self.shape, [*self.eyes, self.mouth or self.eyes[0]]
        if not all(0 <= x < width and 0 <= y < height for x, y in points):
            raise ValueError("eyes and mouth are (x, y) in pixels, inside shape")
        if self.eyes[1][0] - self.eyes[0][0] < 4:
            raise ValueError("eyes are in pixels, and the one on the image's left comes first")
        return self


class NetworkFile(NetworkInput):
    """A network's description in TOML."""

    file: str
    channels: str = Field("rgb", pattern="(?i)^(rgb|bgr)$")  # Faces are grey, so both are alike.

    @field_validator("shape", "mean", mode="before")
    @classmethod
    def _one_for_all(cls, value: Any, info: ValidationInfo) -> Any:
        count = 2 if info.field_name == "shape" else 3
        return [value] * count if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _of_grey_levels(self) -> Self:
        """Many papers give these for values from 0 to 1, and the scale as a divisor."""
        if 0 < max(self.mean) <= 1:
            raise ValueError("mean is subtracted from values of 0 to 255, so 0.5 is written 127.5")
        if self.scale > 1:
            raise ValueError("scale is a factor, so a division by 128 is written 0.0078125")
        return self


class Choice(Frozen):
    """A descriptor by name, and how much each of its channels counts in its group."""

    name: str
    weight: float = Field(1.0, ge=1e-6, le=1e6)
    mirror: bool | None = None  # in place of `descriptor.mirror`
    patterns: tuple[Pattern, ...] = ()  # in place of the settings' `patterns`
    own: Any = Field(None, exclude=True, repr=False)  # the descriptor, if it was given as an object
    code: str = ""  # a digest of that object

    @property
    def has_trees(self) -> bool:
        """Whether it has a channel for each of `forest.n_trees`."""
        return self.name in ("cite", "kmeans") and not self.code


class SubspaceSettings(Frozen):
    """From descriptors to one part of a template."""

    centre_sides: bool = False
    n_components: int = Field(600, ge=1)
    whitening: float = Field(0.0, ge=0, le=0.5)
    ridge: float = Field(0.1, gt=0)
    lda: bool = True
    lda_damping: float = Field(0.5, ge=0, le=0.5)
    agreement: float = Field(0.0, ge=0, le=0.5)

    @property
    def subspace(self) -> "SubspaceSettings":
        """Without what a subclass adds."""
        return SubspaceSettings(**self.model_dump(include=set(SubspaceSettings.model_fields)))


class Group(SubspaceSettings):
    """Descriptors with a subspace of their own. The main group's weight is 1."""

    descriptors: tuple[Choice, ...] = Field(min_length=1)
    weight: float = Field(1.0, ge=0.01, le=100)


class ClassifierSettings(SubspaceSettings):
    """The main group's subspace, and how all groups' parts become a score."""

    per_tree: bool = True
    n_augmentations: int = Field(0, ge=0, le=8)
    cohort: bool = False
    cohort_share: float = Field(1.0, ge=0.1, le=1)
    hub_damping: float = Field(0.0, ge=0, le=1)
    svm_c: float = Field(0.01, gt=0)
    n_folds: int = Field(5, ge=2)
    core_pairs: int = Field(1000, ge=8)


class Settings(Frozen):
    """Everything that decides a model but its pairs. docs/settings.md describes each setting."""

    preset: str = "paper"
    align: Literal["auto", "none"] = "auto"
    detection: Literal[1, 2] = 2
    seed: int = Field(0, ge=0)
    patterns: tuple[Pattern, ...] = Field((Pattern(),), min_length=1)
    samples: SampleSettings = SampleSettings()
    forest: ForestSettings = ForestSettings()
    descriptors: tuple[Choice, ...] = Field((Choice(name="cite"),), min_length=1)
    descriptor: DescriptorSettings = DescriptorSettings()
    classifier: ClassifierSettings = ClassifierSettings()
    groups: dict[str, Group] = Field(default_factory=dict)

    @property
    def choices(self) -> list[tuple[str, Choice]]:
        """Every descriptor, with its group's name, in the order of a template's parts."""
        groups: list[tuple[str, Settings | Group]] = [(MAIN, self), *sorted(self.groups.items())]
        return [(name, choice) for name, group in groups for choice in group.descriptors]

    def __hash__(self) -> int:
        return hash((self.patterns, self.forest, self.classifier))


def renamed(values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings under today's names. Version 0.1 called augmentations disguises."""
    if not isinstance(classifier := values.get("classifier"), Mapping):
        return dict(values)
    new = {"n_augmentations" if k == "n_disguises" else k: v for k, v in classifier.items()}
    return {**values, "classifier": new}


S = TypeVar("S", bound=Frozen)


def validated(kind: type[S], values: Mapping[str, Any]) -> S:
    """Settings of this kind, or one message that names each fault and the nearest valid name."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults: dict[str, str] = {}
        for fault in error.errors():
            if fault["type"] == "too_short" and fault["input"]:
                continue  # pydantic counts only the valid items, and the others are named
            name = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden":
                text = f"There is no setting {name}. Did you mean {_nearest(name, kind)}?"
            else:
                text = f"Setting {name}: " * bool(name) + fault["msg"].removeprefix("Value error, ")
                text += "."
            # A fault that every pattern shares is named once.
            faults.setdefault(re.sub(r"\.\d+", "", text), text)
        raise InputError(" ".join(faults.values())) from None


def _names(kind: type[Frozen], prefix: str = "") -> Iterator[str]:
    for name, field in kind.model_fields.items():
        yield prefix + name
        if name == "patterns":
            yield f"{prefix}every_pattern"  # a file's way to change them all
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, Frozen):
                yield from _names(inner, f"{prefix}{name}.")


def _nearest(wrong: str, kind: type[Frozen]) -> str:
    def likeness(name: str) -> tuple[float, float]:
        last = SequenceMatcher(None, wrong.lower().split(".")[-1], name.split(".")[-1]).ratio()
        return last, SequenceMatcher(None, wrong.lower(), name).ratio()

    return max(_names(kind), key=likeness)
