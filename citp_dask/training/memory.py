"""Refusing, before any work, settings that cannot fit in memory.

The estimates count only the largest arrays, so they are lower bounds: what is refused cannot run.
"""

import psutil

from citp_dask.cluster.job import Job
from citp_dask.config import Settings
from citp_dask.descriptors.kinds import unfitted
from citp_dask.descriptors.regional import CODE_AXES_PAIRS, Regional
from citp_dask.errors import InputError
from citp_dask.training.descriptions import CHUNK_PAIRS


def check_memory(job: Job, settings: Settings, pairs: int) -> None:
    task, model = least_bytes(settings, pairs)
    here = psutil.virtual_memory().total
    workers = job.client.scheduler_info()["workers"].values() if job.client else ()
    # A cluster that has no workers yet, or sets no limit, gets the benefit of the doubt.
    limits = [worker["memory_limit"] or float("inf") for worker in workers] or [float("inf")]
    for what, needed, owner, limit in (
        ("one task", task, "a worker", max(limits) if job.client else here),
        ("the model", model, "this computer", here),
    ):
        if needed > limit:
            raise InputError(
                f"With these settings {what} needs at least {needed / 1e9:,.1f} GB of memory, and "
                f"{owner} has {limit / 1e9:,.1f} GB. Use a coarser grid, fewer leaves, trees or "
                "patterns, or descriptor.code_axes."
            )


def least_bytes(settings: Settings, pairs: int) -> tuple[int, int]:
    """Of the largest task, and of the model. A user's own descriptors are not counted."""
    classifier, task, model = settings.classifier, 0, 0
    core, copies = min(pairs, classifier.core_pairs), 1 + classifier.n_augmentations
    for name, choice in settings.choices:
        subspace = settings.groups.get(name, classifier)
        axes = min(subspace.n_components, (1 if subspace.lda else 2) * (core - 1))
        for each in unfitted(choice, settings):
            if not isinstance(each, Regional):
                continue
            regions, shortened = (
                each.pattern.grid[0] * each.pattern.grid[1],
                each.settings.code_axes,
            )
            channels = settings.forest.n_trees if choice.has_trees else 1
            codes = settings.forest.n_leaves if choice.has_trees else 59 * len(each.pattern.rings)
            features = regions * min(shortened or codes, codes) * (1 + each.settings.mirror)
            slices = each.pattern.grid[1] if choice.name == "lfda" else 1
            model += channels * features * (axes + 8)  # int8 weights, and two float32 means
            task = max(
                task,
                4
                * min(pairs, CODE_AXES_PAIRS)
                * (channels + 2)
                * regions
                * codes
                * bool(shortened),
                (4 * copies + 4) * min(pairs, CHUNK_PAIRS) * channels * features,  # describing
                4 * (2 * core + axes) * features // slices,  # projecting a channel
            )
    rows = 4 * 2 * copies * core * 2 * core * (1 + settings.descriptor.mirror)
    return max(task, 3 * rows), model
