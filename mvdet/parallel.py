"""Threads and signals."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


@contextmanager
def handling(signals: Iterable[signal.Signals], handler: Callable[..., object]) -> Iterator[None]:
    """Only the main thread can take signals. Those that the process ignores stay ignored."""
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in signals if is_main and signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in taken}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM wait until the block is done."""
    caught: list[int] = []
    with handling((signal.SIGINT, signal.SIGTERM), lambda number, _: caught.append(number)):
        yield
    if caught:
        signal.raise_signal(caught[0])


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
