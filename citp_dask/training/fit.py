"""From aligned pairs to a matcher, for `train` and for studies alike.

Each stage is done once, and found again in the work store.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import zarr

from citp_dask.config import Settings
from citp_dask.descriptors.cite import Cite
from citp_dask.descriptors.kinds import unfitted
from citp_dask.descriptors.protocol import Descriptor
from citp_dask.descriptors.state import Arrays, from_json, to_json
from citp_dask.features.patterns import Chip
from citp_dask.features.sampling import sample_size
from citp_dask.matching.matcher import Matcher
from citp_dask.matching.model_format import pack_classifier, unpack_classifier
from citp_dask.storage.contents import Contents, read_contents, write_contents
from citp_dask.training.classifier import fit_classifier
from citp_dask.training.descriptions import describe_pairs
from citp_dask.training.faces import Chips
from citp_dask.training.forests import spread, train_forest
from citp_dask.training.people import TrainingSet
from citp_dask.training.work import WorkStore, digest
from citp_dask.trees.growth import order_of_work


@dataclass(frozen=True)
class StoredPairs:
    """The training pairs, as a descriptor's `fit` gets them."""

    chips: Chips
    seed: int

    def read(self, limit: int | None = None) -> list[tuple[Chip, Chip]]:
        return spread(self.chips, limit or len(self.chips)).read_pairs()


def descriptors_key(pairs: TrainingSet, settings: Settings) -> str:
    """All that decides the fitted descriptors, but for the number of trees."""
    choices = [choice.model_dump(exclude={"weight"}) for _, choice in settings.choices]
    others: Any = dict.fromkeys(["preset", "classifier", "descriptors", "groups"], True)
    return digest(pairs.key, choices, settings.model_dump(exclude=others | {"forest": {"n_trees"}}))


def fit_descriptors(work: WorkStore, pairs: TrainingSet, settings: Settings) -> list[Descriptor]:
    """The fitted descriptors of each of the settings' choices, one after another."""
    job, key = work.job, descriptors_key(pairs, settings)
    wanted = [each for _, choice in settings.choices for each in unfitted(choice, settings)]
    # A few forests keep all workers busy through each other's waits; more only take memory.
    at_once = min(job.capacity()[0], len(wanted)) + (len(wanted) > 1)

    def fit(number: int, share: float) -> Descriptor:
        descriptor = wanted[number]
        if isinstance(descriptor, Cite):
            pattern = descriptor.pattern
            name = f"pattern {number + 1} (rings {', '.join(map(str, pattern.rings))})"
            trees = train_forest(work, pairs, pattern, settings, name, at_once, share)
            descriptor = replace(descriptor, trees=trees)

        def build(group: zarr.Group) -> None:
            arguments = (
                job.constant("descriptor", descriptor),
                StoredPairs(pairs.chips, settings.seed),
            )
            write_contents(group, *job.compute([job.task("fit-descriptor", _fit, *arguments)]))

        stage = work.stage(f"fitted-{digest(key, settings.forest.n_trees, number)}", build)
        arrays, attributes = read_contents(stage)
        return descriptor.unpack(from_json(attributes["state"], arrays))

    widths = [sample_size(each.pattern.rings) if isinstance(each, Cite) else 0 for each in wanted]
    shares = order_of_work(widths)
    drivers = [partial(fit, *each) for each in shares.items()]
    done = job.concurrently(drivers, at_once, "grow forests" if any(widths) else "fit descriptors")
    fitted = dict(zip(shares, done, strict=True))
    return [fitted[number] for number in range(len(wanted))]


def fit_matchers(
    work: WorkStore, pairs: TrainingSet, variants: Sequence[Settings], scores_only: bool = False
) -> Iterator[Matcher]:
    """A matcher for each of the variants, which share descriptions and, in a row, subspaces.

    They have one `descriptors_key` and one number of augmentations. With `scores_only`, `far` is
    calibrated only roughly, and the large stages are deleted once they have been used.
    """
    job, largest = work.job, max(variants, key=lambda settings: settings.forest.n_trees)
    copies, most = largest.classifier.n_augmentations, largest.forest.n_trees
    described = f"descriptions-{digest(descriptors_key(pairs, largest), most, copies)}"
    widest = fit_descriptors(work, pairs, largest)
    known: dict[Any, Any] = {}

    def build(settings: Settings, group: zarr.Group) -> None:
        with job.span("descriptors"):
            found = describe_pairs(work, pairs, widest, copies, settings.seed, described)
        if scores_only and not (settings.classifier.per_tree and sum(map(len, found)) > 1):
            # With no weights to learn, folds only calibrate, which changes no score.
            classifier = settings.classifier.model_copy(update={"n_folds": 2})
            settings = settings.model_copy(update={"classifier": classifier})
        owners = [(name, c) for name, c in settings.choices for _ in unfitted(c, settings)]
        channels = [
            replace(channel, group=name, weight=choice.weight)
            for (name, choice), own in zip(owners, found, strict=True)
            for channel in own[: settings.forest.n_trees if choice.has_trees else None]
        ]
        with job.span("classifier"):
            fitted = fit_classifier(job, pairs, channels, settings, known)
        write_contents(group, pack_classifier(*fitted))

    for number, settings in enumerate(variants):
        if number and settings.classifier != variants[number - 1].classifier:
            known.clear()
        descriptors = widest if settings is largest else fit_descriptors(work, pairs, settings)
        name = (
            f"classifier-{digest(described, settings.model_dump(exclude={'preset'}), scores_only)}"
        )
        contents = read_contents(work.stage(name, partial(build, settings)))
        if scores_only:
            work.drop(name)
        yield Matcher(descriptors, *unpack_classifier(contents))
    if scores_only:
        work.drop(described)


def _fit(descriptor: Descriptor, pairs: StoredPairs) -> Contents:
    descriptor = deepcopy(descriptor)  # `fit` may change it, and other tasks may share it.
    fitted = descriptor.fit(pairs)
    arrays: Arrays = {}
    state = to_json((descriptor if fitted is None else fitted).pack(), arrays)
    return Contents(arrays, {"state": state})
