"""mvdet train -m: a run for each combination of values, through one of Hydra's launchers."""

import argparse
import os
import sys
from pathlib import Path
from unittest import mock

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from mvdet.commands import CONF, show_notices
from mvdet.commands.config import hydra_errors, plain, quote
from mvdet.commands.output import Output
from mvdet.formats.files import read_json
from mvdet.formats.tables import write_table

_WRITES = (
    "run-[0-9]*",
    "mono-????????*",
    "miniatures-????????*",
    "multirun.yaml",
    "sweep.csv",
    "sweep.png",
)


def _job(config: DictConfig) -> float | None:
    """Returns the validation MODA or accuracy, for sweepers that optimise."""
    from mvdet.commands.train import train

    show_notices()
    state = HydraConfig.get()
    out, values = Path(state.runtime.output_dir), plain(config)
    resume = values["resume"] and (out / "train.yaml").exists()
    metrics = train(values | {"out": str(out), "resume": resume}, shared=out.parent)
    return float(metrics.get("val_moda", metrics.get("val_accuracy", 0)))


def run_sweep(arguments: list[str]) -> int:
    quoted = [quote(argument, sweep=True) for argument in arguments]
    with hydra_errors("train"):
        overrides = OverridesParser.create().parse_overrides(quoted)
    swept = [override.key_or_group for override in overrides if override.is_sweep_override()]
    own = {"out": None, "overwrite": False, "resume": False}
    given = {o.key_or_group: o.value() for o in overrides if o.key_or_group in own}
    others = [line for line, o in zip(quoted, overrides, strict=True) if o.key_or_group not in own]
    with Output("sweep", own | given | {"arguments": others}, _WRITES) as output:
        _launch(quoted, output.open())
        _collect(output.work, swept)
        output.finish()
    return 0


def _launch(quoted: list[str], out: Path) -> None:
    folders = [
        quote(f"out={out}").replace("out=", "hydra.sweep.dir=", 1),
        "hydra.sweep.subdir=run-${hydra.job.num}",
    ]
    with (
        hydra_errors("train"),
        mock.patch.object(sys, "argv", [sys.argv[0], "--multirun", *quoted, *folders]),
        mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        # Python 3.14 checks help texts, and Hydra 1.3 has one that fails the check.
        mock.patch.object(argparse.ArgumentParser, "_check_help", lambda *_: None, create=True),
    ):
        hydra.main(str(CONF), "train", version_base="1.3")(_job)()


def _collect(out: Path, swept: list[str]) -> None:
    rows = []
    for run in sorted(out.glob("run-*"), key=lambda path: int(path.name[4:])):
        lines = OmegaConf.to_container(OmegaConf.load(run / ".hydra" / "overrides.yaml")) or []
        values = {
            o.key_or_group: o.value()
            for o in OverridesParser.create().parse_overrides(list(map(str, lines)))
        }
        rows.append(
            {"run": run.name}
            | {key: values[key] for key in swept}
            | read_json(run / "metrics.json")
        )
    write_table(out / "sweep.csv", rows)
    from mvdet.plots.charts import sweep_chart

    if swept:
        sweep_chart(rows, swept).savefig(out / "sweep.png")
