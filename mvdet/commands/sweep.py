"""-m: a run for each combination of values, through one of Hydra's launchers."""

from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from mvdet.commands import hydra_app
from mvdet.commands.arguments import Arguments, quoted
from mvdet.commands.catalogue import COMMANDS
from mvdet.commands.folders import folder_for
from mvdet.commands.printing import print_result, print_written
from mvdet.errors import InputError
from mvdet.formats.files import read_json
from mvdet.formats.tables import write_table
from mvdet.runs.output import Output
from mvdet.runs.saved import OF_ONE_RUN
from mvdet.runtime.console import show_notices

_WRITES = (
    *("run-[0-9]*", "mono-????????*", "miniatures-????????*"),
    *("multirun.yaml", "sweep.csv", "sweep.png"),
)
_GOALS = {"train": ("val_moda", "val_accuracy"), "evaluate": ("moda",)}


def _job(config: DictConfig) -> float:
    """Returns the figure for sweepers that optimise: a training's is from its validation."""
    show_notices()
    state = HydraConfig.get()
    name = state.job.name
    out = Path(state.runtime.output_dir)
    settings = hydra_app.plain(config) | {"out": str(out)}
    if name == "train":
        settings["resume"] = settings["resume"] and (out / "train.yaml").exists()
        settings["sweep"] = out.parent
    result = COMMANDS[name].function()(**settings)
    print_result(name, result, None)
    return float(next((result.metrics[key] for key in _GOALS[name] if key in result.metrics), 0))


def run_sweep(name: str, arguments: Arguments) -> None:
    with hydra_app.as_input_errors(name, arguments):
        overrides = OverridesParser.create().parse_overrides(arguments.overrides)
    swept = [override.key_or_group for override in overrides if override.is_sweep_override()]
    if fixed := set(swept) & set(OF_ONE_RUN):
        raise InputError(f"{min(fixed)} cannot be swept")
    given = {o.key_or_group: o.value() for o in overrides if o.key_or_group in OF_ONE_RUN}
    own: dict[str, Any] = OF_ONE_RUN | given
    others = [o.input_line for o in overrides if o.key_or_group not in OF_ONE_RUN]
    with (
        folder_for("sweep", own["out"]) as out,
        Output("sweep", own | {"out": out, "arguments": others}, _WRITES) as output,
    ):
        folder = f"hydra.sweep.dir={quoted(str(output.open()))}"
        hydra_app.launch(name, arguments, _job, folder, "hydra.sweep.subdir=run-${hydra.job.num}")
        _collect(output.work, swept)
        output.finish()
        print_written(output.path, "sweep")


def _collect(out: Path, swept: list[str]) -> None:
    from mvdet.plots.charts import sweep_chart

    rows = []
    for run in sorted(out.glob("run-*"), key=lambda path: int(path.name.removeprefix("run-"))):
        lines = [str(line) for line in OmegaConf.load(run / ".hydra" / "overrides.yaml")]
        values = {
            o.key_or_group: o.value() for o in OverridesParser.create().parse_overrides(lines)
        }
        chosen = {key: values[key] for key in swept}
        rows.append({"run": run.name} | chosen | read_json(run / "metrics.json"))
    write_table(out / "sweep.csv", rows)
    if swept:
        sweep_chart(rows, swept).savefig(out / "sweep.png")
