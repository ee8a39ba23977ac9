"""One command: compose its settings, call its function, print the result."""

from functools import partial
from pathlib import Path

from mvdet.commands import hydra_app
from mvdet.commands.arguments import parse
from mvdet.commands.catalogue import COMMANDS
from mvdet.commands.folders import folder_for, folder_to_serve_in
from mvdet.commands.launching import launch_shards
from mvdet.commands.printing import print_how_to_serve, print_result, print_written
from mvdet.errors import InputError
from mvdet.service.settings import ServeSettings


def run(name: str, words: list[str]) -> int:
    arguments = parse(name, words)
    if arguments.is_sweep and "--cfg" not in arguments.flags:
        from mvdet.commands.sweep import run_sweep

        run_sweep(name, arguments)
        return 0
    settings = hydra_app.compose(name, arguments)
    if settings is None:
        return 0
    settings |= arguments.secrets
    checked = COMMANDS[name].settings().compose(settings)
    if isinstance(checked, ServeSettings):
        COMMANDS[name].function()(**settings | {"out": checked.out or folder_to_serve_in(checked)})
        return 0
    if getattr(checked, "resume", False) and not checked.out:
        raise InputError(f"resume=true needs out= to name the folder of an earlier {name}")
    if getattr(checked, "shards", None):
        settings["launch"] = partial(launch_shards, arguments)
    with folder_for(name, checked.out, trains=hasattr(checked, "trainer")) as out:
        result = COMMANDS[name].function()(**settings | {"out": out})
        status = print_result(name, result, checked)
        print_written(Path(out).expanduser(), f"study-{checked.study}" if name == "study" else name)
        if name == "demo":
            print_how_to_serve(Path(out).expanduser())
    return status
