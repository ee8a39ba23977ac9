"""The entry point."""

import io
import sys
from collections.abc import Sequence

from mvdet.commands.catalogue import COMMANDS
from mvdet.errors import InputError
from mvdet.formats.addresses import looks_like_address, origin
from mvdet.runtime.console import run_as_program
from mvdet.runtime.version import __version__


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

        return run(name, arguments)
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    name, *rest = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a name's letters.
    return run_as_program(lambda: _dispatch(name, rest))
