"""The footage of a scene that has none. That is a fault only once a picture is asked for."""

from datetime import datetime
from typing import NoReturn

from mvdet.errors import MissingFootage


class NoFootage:
    live = False

    def __init__(self, cause: str, fps: float | None = None, start: datetime | None = None) -> None:
        self.cause = cause
        self.fps = fps
        self.start = start

    def refuse(self, *_: object, **__: object) -> NoReturn:
        raise MissingFootage(self.cause)

    def close(self) -> None:
        pass

    select = shots = read = refuse
