"""The one exception for faults that the user can mend."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

_URL = re.compile(r"\b[A-Za-z]{3,}:/")  # One slash, since pathlib drops the other.
# Greedy up to the last "@" of the word, because passwords hold "@" and "/" unescaped.
_USER_INFO = re.compile(r"(\b[A-Za-z]{3,}:/+)\S*@")
_SECRET_PARAMETER = re.compile(r"(?i)((?:pass\w*|pwd|token|key|secret|auth)=)[^&\s]+")


def redact(text: str) -> str:
    """Hide the credentials of every URL in `text`."""
    if not _URL.search(text):
        return text
    return _SECRET_PARAMETER.sub(r"\1***", _USER_INFO.sub(r"\1***@", text))


class InputError(ValueError):
    """Bad input. The message names the file or setting, and the cause."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put `subject` (a file, a camera) in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def require_choice(setting: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"{setting}={value} is not one of: {', '.join(map(str, choices))}")
