"""Reports progress, also from tasks that run on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from functools import partial
from threading import Event
from typing import TypeVar

from otalc_edge.budget.threads import usable_cores

Progress = Callable[[str, float], None]
"""Receives the name of the current task, and the fraction of it that is done."""
TaskProgress = Callable[[float], None]
"""Receives the fraction of one task that is done."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_POLL_INTERVAL_S = 0.25
_MAX_WORKERS = 8


def map_in_threads(
    function: Callable[[_Item, TaskProgress], _Result], items: Sequence[_Item], progress: TaskProgress
) -> list[_Result]:
    """`progress` is called in this thread. After an error or Ctrl-C, each call stops at its next progress report."""
    fractions, cancelled = [0.0] * len(items), Event()

    def report_fraction(index: int, fraction: float) -> None:
        if cancelled.is_set():
            raise CancelledError
        fractions[index] = fraction

    def run_item(index: int) -> _Result:
        result = function(items[index], partial(report_fraction, index))
        fractions[index] = 1
        return result

    executor = ThreadPoolExecutor(min(usable_cores(), _MAX_WORKERS))
    try:
        futures = [executor.submit(run_item, index) for index in range(len(items))]
        pending = set(futures)
        while pending:
            done, pending = wait(pending, _POLL_INTERVAL_S, FIRST_EXCEPTION)
            for future in done:
                future.result()
            progress(sum(fractions) / len(items))
        return [future.result() for future in futures]
    finally:
        cancelled.set()
        executor.shutdown(cancel_futures=True)
