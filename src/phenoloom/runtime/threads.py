"""A thread pool for GIL-free kernels, and chunks that do not depend on its size."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from phenoloom.runtime.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """`threads`, or else the number of cores that this process may use."""
    if threads is None:
        process = psutil.Process()
        has_affinity = hasattr(process, "cpu_affinity")
        return len(process.cpu_affinity()) if has_affinity else psutil.cpu_count() or 1
    if threads < 1:
        raise InputError(f"--threads is {threads}. Give 1 or more, or leave it out for all cores.")
    return threads


class Pool:
    """Runs a function over items on `size` threads and returns the results in order."""

    def __init__(self, executor: ThreadPoolExecutor, size: int) -> None:
        self._executor = executor
        self.size = size

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self.stream(function, items))

    def stream(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like `map`, but yields each result when it and those before it are done."""
        items = list(items)
        if self.size == 1 or len(items) == 1:
            return map(function, items)
        return self._executor.map(function, items)


@contextmanager
def worker_pool(threads: int | None) -> Iterator[Pool]:
    """Open a pool, holding BLAS to one thread so that the two do not compete."""
    size = thread_count(threads)
    executor = ThreadPoolExecutor(size, thread_name_prefix="phenoloom")
    try:
        with threadpool_limits(1):
            yield Pool(executor, size)
    finally:
        executor.shutdown(cancel_futures=True)


def balanced_chunks(cumulative_work: np.ndarray, chunks: int) -> list[tuple[int, int]]:
    """Cut rows into at most `chunks` (start, stop) ranges of about equal work.

    `cumulative_work` has shape (rows + 1,), like CSR offsets. Float sums are reproducible only
    when `chunks` comes from the data, never from the thread count.
    """
    rows = len(cumulative_work) - 1
    targets = np.linspace(cumulative_work[0], cumulative_work[-1], chunks + 1)[1:-1]
    cuts = np.searchsorted(cumulative_work, targets.astype(cumulative_work.dtype))
    return list(pairwise(sorted({0, rows, *cuts.tolist()})))
