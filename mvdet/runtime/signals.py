"""Ctrl-C and SIGTERM."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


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
