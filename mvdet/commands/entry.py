"""The entry point, which turns errors into one line and an exit code."""

import io
import signal
import sys
from collections.abc import Sequence

from mvdet.commands.catalogue import COMMANDS
from mvdet.commands.notices import show_notices
from mvdet.errors import Failure, InputError
from mvdet.formats.addresses import looks_like_address, origin
from mvdet.runtime.signals import handling
from mvdet.runtime.version import __version__

_FAILED = 1
_BAD_INPUT = 2
_STOPPED = 130


def _overview() -> str:
    rows = [f"  {name:10} {command.job}" for name, command in COMMANDS.items()]
    title = "Find people on the floor from several calibrated cameras."
    closing = "Try `mvdet demo`, or `mvdet COMMAND --help` for examples and settings."
    return "\n".join([title, "", "mvdet COMMAND [key=value ...]", "", *rows, "", closing])


def _import_opencv() -> None:
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"OpenCV cannot be imported ({error}). Install its system libraries (libgl1 and "
            "libglib2.0-0), or replace opencv-python with opencv-python-headless"
        ) from None


def _dispatch(name: str, arguments: list[str]) -> int:
    if name == "--version":
        print(__version__)
    elif name in ("--help", "-h", "help"):
        print(_overview())
    elif name not in COMMANDS:
        shown = origin(name) if looks_like_address(name) else name
        raise InputError(f"'{shown}' is not a command; use {', '.join(COMMANDS)}")
    elif {"--help", "-h"} & set(arguments):
        from mvdet.commands.reference import help_text

        print(help_text(name, arguments))
    else:
        _import_opencv()
        from mvdet.commands.running import run

        with handling([signal.SIGTERM], signal.default_int_handler):
            return run(name, arguments)
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    name, *rest = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    show_notices()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a name's letters.
    try:
        return _dispatch(name, rest)
    except (InputError, Failure, OSError) as error:
        is_about_a_file = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if is_about_a_file else error  # type: ignore[union-attr]
        print(f"error: {cause}", file=sys.stderr)
        return _FAILED if isinstance(error, Failure) else _BAD_INPUT
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
        return _STOPPED
