"""Waiting that Ctrl-C can end. On Windows it cannot end a wait that has no timeout."""

from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait

PATIENCE_SECONDS = 0.5


def first_done(futures: Collection[Future]) -> set[Future]:
    """Those of the futures that are done, as soon as there is one."""
    while not (done := wait(futures, PATIENCE_SECONDS, FIRST_COMPLETED).done):
        pass
    return done
