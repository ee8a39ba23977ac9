"""Working on threads."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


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


def map_on_threads(function: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    if threads == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


class ThreadCount:
    """That of a library. It belongs to the process, and those who change it may overlap."""

    def __init__(self, read: Callable[[], int], write: Callable[[int], object]) -> None:
        self._read = read
        self._write = write
        self._lock = threading.Lock()
        self._borrowers = 0
        self._before = 1

    @property
    def usual(self) -> int:
        """As it was before the first borrower."""
        return self._before if self._borrowers else self._read()

    @contextmanager
    def borrowed(self) -> Iterator[int]:
        """Give the usual count. The last borrower puts it back."""
        with self._lock:
            self._before = self.usual
            self._borrowers += 1
        try:
            yield self._before
        finally:
            with self._lock:
                self._borrowers -= 1
                if not self._borrowers:
                    self._write(self._before)
