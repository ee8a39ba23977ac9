"""The folder of a command that is given no `out`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from mvdet.runs.ledger import new_folder
from mvdet.runs.output import SHARED_FOLDER
from mvdet.runtime import slurm
from mvdet.service.settings import ServeSettings

_OUTPUTS = Path("outputs")


@contextmanager
def folder_for(name: str, given: str | None, trains: bool = False) -> Iterator[str]:
    """`out`, or else a new folder in outputs/, which is taken away again if it stays empty."""
    default = _OUTPUTS / f"{name}-{slurm.job() or f'{datetime.now():%Y-%m-%d-%H%M%S}'}"
    # The tasks of a Slurm job must each come to the same folder, and so must its next try.
    is_fixed = trains and slurm.job() and (slurm.tasks() > 1 or slurm.is_requeued())
    if known := given or os.environ.get(SHARED_FOLDER) or (is_fixed and str(default)):
        yield known
        return
    had_outputs = _OUTPUTS.exists()
    folder = new_folder(default)
    try:
        yield str(folder)
    finally:
        with suppress(OSError):
            if not any(folder.glob("[!.]*")):
                (folder / ".lock").unlink(missing_ok=True)
                folder.rmdir()
                if not had_outputs:
                    _OUTPUTS.rmdir()


def folder_to_serve_in(settings: ServeSettings) -> str:
    """The same each time, and from any folder, so that the command goes on where it stopped."""
    from mvdet.service.serve import scene_file_of

    scene = scene_file_of(settings)
    return str(scene.with_name(f"{scene.stem}-serve"))
