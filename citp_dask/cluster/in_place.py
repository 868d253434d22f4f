"""Running, inside one task, the code that otherwise spreads its tasks over a cluster."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from citp_dask.cluster.events import TreeProgress


@dataclass(frozen=True)
class InPlace:
    """Has the methods of `Job`, but runs each task at once, so a node is simply its value."""

    report: Callable[[TreeProgress], None]

    def capacity(self) -> tuple[int, float]:
        return 1, float("inf")

    def task(
        self, name: str, function: Callable[..., Any], *args: Any, home: int | None = None
    ) -> Any:
        return function(*args)

    def reduce(self, name: str, combine: Callable[[list], Any], nodes: list) -> list:
        return nodes

    def persist(self, nodes: Sequence[Any]) -> list[Any]:
        return list(nodes)

    gather = persist

    def span(self, name: str) -> AbstractContextManager[None]:
        return nullcontext()
