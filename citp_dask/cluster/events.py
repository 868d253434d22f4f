"""Progress events: one stream feeds the terminal, notebooks and the dashboard."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StageProgress:
    """`done` of `total` steps of a stage are finished. A resumed stage starts at its total."""

    stage: str
    done: int
    total: int


@dataclass(frozen=True)
class TreeProgress:
    """A tree after a wave: the leaves that are settled, and their mutual information in nats.

    Each tree is announced with wave 0.
    """

    forest: str
    tree: int
    wave: int
    leaves: int
    max_leaves: int
    information: float


Event = StageProgress | TreeProgress
