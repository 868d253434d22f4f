"""What a job's events add up to: the one state that every display draws."""

import threading
import time
from dataclasses import dataclass, replace
from datetime import timedelta

from citp_dask.cluster.events import Event, StageProgress, TreeProgress

EXTRA_WAVES = 3


@dataclass(frozen=True)
class Stage:
    """Steps that were `resumed` took no time, so they do not count towards the pace."""

    name: str
    done: int
    total: int
    resumed: int
    started: float
    updated: float

    @property
    def finished(self) -> bool:
        return self.done >= self.total

    def timing(self, now: float) -> str:
        if self.finished:
            took = f"took {_clock(self.updated - self.started)}"
            return "already done" if self.resumed >= self.total else took
        if self.done <= self.resumed:
            return ""
        pace = (self.updated - self.started) / (self.done - self.resumed)
        left = pace * (self.total - self.done) - min(now - self.updated, pace)
        return f"{_clock(left)} left"


@dataclass(frozen=True)
class ForestTally:
    """`trees[number]` is that tree's progress after each wave so far."""

    name: str
    trees: dict[int, tuple[TreeProgress, ...]]
    started: float
    updated: float

    @property
    def latest(self) -> list[TreeProgress]:
        return [history[-1] for history in self.trees.values()]

    def timing(self, now: float) -> str:
        """An estimate: trees double in each wave at first, and then take a few more to fill up."""
        growing = [tree for tree in self.latest if tree.leaves < tree.max_leaves]
        if not growing:
            return ""
        wave = min(tree.wave for tree in growing)
        waves = max(growing[0].max_leaves.bit_length() + EXTRA_WAVES, wave + 1)
        return Stage(self.name, wave, waves, 1, self.started, self.updated).timing(now)


@dataclass(frozen=True)
class Snapshot:
    now: float
    stages: dict[str, Stage]
    forests: dict[str, ForestTally]
    outcome: str


class Tally:
    """A listener that any thread may call."""

    def __init__(self) -> None:
        self._stages: dict[str, Stage] = {}
        self._forests: dict[str, ForestTally] = {}
        self._lock = threading.Lock()

    def __call__(self, event: Event) -> None:
        with self._lock:
            if isinstance(event, StageProgress):
                self._add_steps(event, time.monotonic())
            else:
                self._add_wave(event, time.monotonic())

    def snapshot(self, outcome: str = "running") -> Snapshot:
        with self._lock:
            return Snapshot(time.monotonic(), dict(self._stages), dict(self._forests), outcome)

    def _add_steps(self, event: StageProgress, now: float) -> None:
        stage = self._stages.get(event.stage)
        if stage is None or (stage.finished and event.done < stage.done):
            stage = Stage(event.stage, event.done, event.total, event.done, now, now)
        self._stages[event.stage] = replace(stage, done=event.done, total=event.total, updated=now)

    def _add_wave(self, event: TreeProgress, now: float) -> None:
        forest = self._forests.get(event.forest)
        if forest is None or event.wave == event.tree == 0:
            forest = ForestTally(event.forest, {}, now, now)
        # A tree whose worker was lost starts again.
        earlier = [past for past in forest.trees.get(event.tree, ()) if past.wave < event.wave]
        trees = {**forest.trees, event.tree: (*earlier, event)}
        self._forests[event.forest] = replace(forest, trees=trees, updated=now)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")
