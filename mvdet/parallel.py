"""Threads and processes."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def is_worker() -> bool:
    """Whether this is a further process of a distributed training, which writes nothing."""
    return any(
        int(os.environ.get(key, 0)) for key in ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")
    )


def map_ahead(
    function: Callable[[T], R],
    items: Iterable[T],
    workers: int = 1,
    ahead: int = 2,
    initializer: Callable[[], object] | None = None,
) -> Generator[R, None, None]:
    """Like `map`, on threads, with at most `workers + ahead` results waiting."""
    pool = ThreadPoolExecutor(workers, initializer=initializer)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= workers + ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
