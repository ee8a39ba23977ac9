"""The command line. One module per command; only this package knows Hydra."""

import importlib
import logging
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import mvdet
from mvdet.errors import InputError
from mvdet.formats.addresses import looks_like_address, origin
from mvdet.parallel import handling

COMMANDS = ("demo", "check", "calibrate", "adapt", "detect", "train", "evaluate", "study", "export")
_PACKAGE = Path(__file__).resolve().parent.parent
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
_SHARED = ("run", "recipe", "method", "find")


def _settings(name: str) -> str:
    """A config file's keys, comments and all, after those of the plain files that it includes."""
    head, _, own = (CONF / f"{name}.yaml").read_text(encoding="utf-8").rpartition("_self_")
    shared = [_settings(part) for part in _SHARED if f"  - {part}\n" in head]
    return "".join(shared) + "".join(
        f"  {line}\n" for line in own.splitlines() if line[:3].strip() not in ("", "-")
    )


def _help(command: str | None) -> str:
    def about(name: str) -> list[str]:
        lines = (CONF / f"{name}.yaml").read_text(encoding="utf-8").splitlines()
        return [line[2:] for line in lines[: lines.index("defaults:")]]

    if command:
        return "\n".join([*about(command), "", "Settings, given as key=value:", _settings(command)])
    rows = [f"  {name:10} {about(name)[0]}" for name in COMMANDS]
    title = f"{mvdet.__doc__}\n\nmvdet COMMAND [key=value ...]\n"
    return "\n".join(
        [title, *rows, "", "Try `mvdet demo`, or `mvdet COMMAND --help` for examples."]
    )


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def show_notices() -> None:
    logger = logging.getLogger("mvdet")
    logger.handlers, logger.propagate, logger.disabled = [_Notices()], False, False
    logger.setLevel(logging.INFO)


def _import_opencv() -> None:
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"OpenCV cannot be imported ({error}). Install its system libraries (libgl1 and "
            "libglib2.0-0), or replace opencv-python with opencv-python-headless"
        ) from None


def main(arguments: Sequence[str] | None = None) -> int:
    command, *rest = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    show_notices()
    try:
        if command == "--version":
            print(mvdet.__version__)
        elif command in ("--help", "-h", "help"):
            print(_help(None))
        elif command not in COMMANDS:
            shown = origin(command) if looks_like_address(command) else command
            raise InputError(f"'{shown}' is not a command; use {', '.join(COMMANDS)}")
        elif {"--help", "-h"} & set(rest):
            print(_help(command))
        else:
            _import_opencv()
            from mvdet.commands.config import dispatch

            with handling([signal.SIGTERM], signal.default_int_handler):
                return dispatch(
                    command, rest, lambda: importlib.import_module(f"{__name__}.{command}")
                )
    except (InputError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        message = (
            f"{error.filename}: {error.strerror}"
            if named and isinstance(error, OSError)
            else str(error)
        )
        print(f"error: {message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
        return 130
    return 0
