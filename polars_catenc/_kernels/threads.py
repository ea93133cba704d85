"""Runs NumPy and Polars work on as many threads as Polars has."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache

import polars as pl

from polars_catenc._core import thresholds


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], row_count: int
) -> list[Result]:
    """Maps over columns or chunks, on several threads if `row_count` is large.

    Polars and NumPy release the GIL. Nested calls share one pool, so a thread that has finished its own
    columns takes chunks of the remaining ones.
    """
    items = list(items)
    if len(items) < 2 or not _should_use_threads(row_count):
        return [function(item) for item in items]
    futures = [_get_shared_pool().submit(copy_context().run, function, item) for item in items[1:]]
    try:
        # The caller runs each item that no worker has started, so it never waits for a queued task.
        first_result = function(items[0])
        own_results = {
            future: function(item) for item, future in zip(items[1:], futures, strict=True) if future.cancel()
        }
    finally:
        for future in futures:
            future.cancel()
    return [
        first_result,
        *(own_results[future] if future.cancelled() else future.result() for future in futures),
    ]


def run_pipeline[Lane](batches: Iterable[tuple[int, Mapping[Lane, Callable[[], None]]]]) -> None:
    """Runs the tasks of each batch, which is a row count and a task for each lane.

    The tasks of one lane run in order. Two batches overlap, so no thread waits for a batch's slowest task.
    """

    def run_after(predecessor: Future[None] | None, task: Callable[[], None]) -> None:
        if predecessor is not None:
            predecessor.result()  # it was queued first, so it has started
        task()

    running: dict[Lane, Future[None]] = {}
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for row_count, tasks in batches:
            previous, running = running, {}
            for lane, task in tasks.items():
                if _should_use_threads(row_count):
                    running[lane] = pool.submit(copy_context().run, run_after, previous.get(lane), task)
                else:
                    run_after(previous.get(lane), task)
            for future in previous.values():
                future.result()
        for future in running.values():
            future.result()


@cache
def _get_shared_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(pl.thread_pool_size() - 1)  # the caller is the last thread


def _should_use_threads(row_count: int) -> bool:
    """False for few rows, and on a thread that native code started, such as a Polars worker in a callback.

    A Polars worker that blocks on our threads can deadlock, because they need Polars' thread pool.
    """
    if row_count < thresholds.MIN_PARALLEL_ROWS or pl.thread_pool_size() < 2:
        return False
    if not threading.main_thread().is_alive():  # executors then reject new tasks
        return False
    return not isinstance(threading.current_thread(), threading._DummyThread)
