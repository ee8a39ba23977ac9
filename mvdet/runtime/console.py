"""A function as a program: its log on stderr, and its errors as one line and an exit code."""

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Callable

from mvdet.errors import Failure, InputError
from mvdet.runtime.signals import handling

_FAILED = 1
_BAD_INPUT = 2
_STOPPED = 130
_FULL_COLLECTION_AFTER = 100
"""Collections of the middle generation. Python's 10 cost a second while torch is imported."""


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        print(prefix + self.format(record), file=sys.stderr)


def show_notices() -> None:
    logger = logging.getLogger("mvdet")
    logger.handlers = [_Notices()]
    logger.propagate = logger.disabled = False
    logger.setLevel(logging.INFO)


def _collect_less_garbage() -> None:
    gc.set_threshold(*gc.get_threshold()[:2], _FULL_COLLECTION_AFTER)
    atexit.register(gc.freeze)  # Else the exit spends another second on torch's objects.


def run_as_program(function: Callable[[], int]) -> int:
    """SIGTERM stops it as Ctrl-C does."""
    show_notices()
    _collect_less_garbage()
    try:
        with handling([signal.SIGTERM], signal.default_int_handler):
            return function()
    except (InputError, Failure, OSError) as error:
        is_about_a_file = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if is_about_a_file else error  # type: ignore[union-attr]
        print(f"error: {cause}", file=sys.stderr)
        return _FAILED if isinstance(error, Failure) else _BAD_INPUT
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
        return _STOPPED
