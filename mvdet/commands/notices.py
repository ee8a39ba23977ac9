"""The library's log, on stderr."""

import logging
import sys


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def show_notices() -> None:
    logger = logging.getLogger("mvdet")
    logger.handlers = [_Notices()]
    logger.propagate = logger.disabled = False
    logger.setLevel(logging.INFO)
