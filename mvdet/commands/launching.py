"""The shards of `detect`, through one of Hydra's launchers."""

from collections.abc import Callable, Sequence
from pathlib import Path

from omegaconf import DictConfig

from mvdet.commands import hydra_app
from mvdet.commands.arguments import Arguments, quoted
from mvdet.runtime.console import show_notices


def launch_shards(arguments: Arguments, jobs: Sequence[Callable[[], None]], folder: Path) -> None:
    def run_one(config: DictConfig) -> None:
        show_notices()
        jobs[config.shard]()

    hydra_app.launch(
        "detect",
        arguments._replace(flags=arguments.flags | {"--multirun": None}),
        run_one,
        f"+shard=range({len(jobs)})",
        f"hydra.sweep.dir={quoted(str(folder))}",
    )
