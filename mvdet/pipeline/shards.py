"""Recorded footage split by time, into jobs that can run anywhere and in any order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from tqdm import tqdm

from mvdet.detections import Array, Frame
from mvdet.errors import Failure, InputError
from mvdet.formats.records import read_records, write_records
from mvdet.pipeline.findings import find, join
from mvdet.pipeline.pipeline import Pipeline

FOLDER = "shards"

Launch: TypeAlias = Callable[[Sequence[Callable[[], None]], Path], object]
"""Runs these jobs and waits for them. It may keep its own files in the folder."""


def in_turn(jobs: Sequence[Callable[[], None]], folder: Path) -> None:
    for job in jobs:
        job()


@dataclass(frozen=True)
class Shards:
    open_pipeline: Callable[[], Pipeline]
    """Each job calls it, in whichever process it runs."""
    folder: Path
    spans: list[range]
    """Of frame numbers."""
    with_occupancy: bool

    @staticmethod
    def split(numbers: Array, count: int) -> list[range]:
        parts = np.array_split(numbers, min(count, len(numbers)))
        return [range(part[0], part[-1] + 1) for part in parts]

    def _file(self, span: range) -> Path:
        return self.folder / f"{span[0]}-{span[-1]}.records"

    def _work(self, span: range) -> None:
        pipeline = self.open_pipeline()
        numbers = np.asarray(pipeline.select())
        numbers = numbers[(numbers >= span.start) & (numbers < span.stop)]
        findings = find(pipeline, numbers, self.with_occupancy)
        title = f"Frames {span[0]} to {span[-1]}"
        write_records(self._file(span), tqdm(findings, title, len(numbers), False, disable=None))

    def _complete(self, spans: list[range], launch: Launch) -> None:
        """Run those that no earlier try has finished."""
        missing = [span for span in spans if not self._file(span).exists()]
        cause: object = "its job ended with no result"
        try:
            if missing:
                launch([partial(self._work, span) for span in missing], self.folder / ".launcher")
        except Exception as error:  # A job or a launcher can fail in any way.
            cause = error if isinstance(error, InputError) else repr(error)
        if failed := [f"{s[0]} to {s[-1]}" for s in missing if not self._file(s).exists()]:
            raise Failure(
                f"{len(failed)} of {len(self.spans)} shards did not finish, with frames "
                f"{', '.join(failed)}: {' '.join(str(cause).split())}. Repeat the command with the "
                "same out= and resume=true to run those alone"
            )

    def frames(
        self, pipeline: Pipeline, launch: Launch, with_pictures: bool, numbers: Iterable[int]
    ) -> Iterator[Frame]:
        """`numbers` are the last so many of the spans' frames."""
        first = min(numbers, default=self.spans[-1].stop)
        spans = [span for span in self.spans if span.stop > first]
        self._complete(spans, launch)
        findings = (finding for span in spans for finding in read_records(self._file(span)))
        yield from join(pipeline, (f for f in findings if f["number"] >= first), with_pictures)
