"""The exceptions for what the user can mend."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the file or setting, and the cause."""


class RigError(InputError):
    """The files can be read, but the cameras, the area and the shapes do not fit together."""


class MissingFootage(InputError):
    """A camera's pictures are not there. Some jobs can do without."""


class StreamDown(InputError):
    """A stream that is needed does not answer. It may later."""


class MissingDataset(InputError):
    """A published data set has not been downloaded."""


class Failure(RuntimeError):
    """The input was sound, but the job did not succeed. The message says what to try."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put `subject` (a file, a camera) in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from None


def require_choice(setting: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"{setting}={value} is not one of: {', '.join(map(str, choices))}")
