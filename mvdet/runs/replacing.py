"""Putting a finished run's files in the place of an earlier one's."""

import logging
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from mvdet.runs.ledger import Ledger, Origin, entries, new_folder, origin_of, remove

log = logging.getLogger(__name__)


def _retire(old: Sequence[Path], ledgers: Collection[Ledger], folder: Path) -> None:
    """Delete what is as a run left it. Anything else might hold the user's work."""
    doubtful = [entry for entry in old if origin_of(entry, ledgers)[0] is not Origin.INTACT]
    if doubtful:
        aside = new_folder(folder / "replaced")
        for entry in doubtful:
            entry.rename(aside / entry.name)
        log.warning("earlier results that may have been edited are now in %s", aside)
    for entry in old:
        remove(entry)


def drop_unfinished_run(staging: Path) -> None:
    if staging.is_dir():
        _retire(entries(staging, ["[!.]*"]), Ledger.read_all(staging).values(), staging.parent)
        remove(staging)


def publish(staging: Path, outdated: Sequence[Path], ledgers: Collection[Ledger]) -> None:
    """Move all of `staging` into its parent. Of the `outdated` there, a user's files stay."""
    folder = staging.parent
    new = sorted(staging.iterdir())
    places = [folder / entry.name for entry in new if not entry.name.startswith(".")]
    in_the_way = list(filter(os.path.lexists, places))
    from_runs = (Origin.INTACT, Origin.UNSURE)
    stale = [e for e in outdated if e not in in_the_way and origin_of(e, ledgers)[0] in from_runs]
    _retire([*in_the_way, *stale], ledgers, folder)
    for entry in new:
        remove(folder / entry.name)
        entry.rename(folder / entry.name)
    staging.rmdir()
