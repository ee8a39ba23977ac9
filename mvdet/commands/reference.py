"""Each command's settings, for `--help` and "did you mean", and as the reference in the docs.

python -m mvdet.commands.reference > docs/settings.md
"""

import json
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from mvdet.commands.catalogue import COMMANDS
from mvdet.runs.settings import OutputSettings
from mvdet.runtime import presets
from mvdet.runtime.settings import REQUIRED, flattened

DATA_KEYS = {
    "path": "The scene file, or the data set's folder.",
    "labels": "A CSV that stands in for the data's own labels.",
    "views": "Some of the cameras, such as [1,3].",
    "test_share": "The last share of the examples, by time, which tests.",
    "sequence": "S2L1, CityCenter, S1L2-1 and so on.",
    "boxes": "View 1's labels, if they are not PETS2009-SEQUENCE.xml.",
    "step": "Every step-th frame trains.",
    "proposals": "Your own candidate boxes: Caltech's result files, or a MOT or COCO file.",
    "cameras": "How many are rendered.",
    "size": "Of the rendered pictures, as [width,height].",
    "area": "Of the rendered floor, in metres.",
    "frames": "How many are rendered.",
    "people": "On the rendered floor.",
    "seed": "Of the rendered room and its people.",
}
"""What the keys in conf/data mean."""
_WIDTH = 100
_FLAGS = """\
Hydra's flags: --cfg job prints the settings; --config-dir DIR adds your own presets, such as
DIR/experiment/NAME.yaml"""
_REPEAT = "; --config-path RUN --config-name {name} repeats a run"
_HEADING = """\
# Settings

Commands take these as `key=value`, and the [functions](api.md) of the same names as keyword
arguments. `mvdet COMMAND --help` lists one command's. This page is made from their definitions by
`python -m mvdet.commands.reference`.
"""


class Setting(NamedTuple):
    default: str
    meaning: str


def _text(value: Any) -> str:
    """As it is typed on a command line."""
    if value == REQUIRED:
        return "(needed)"
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def chosen_presets(name: str, arguments: Sequence[str]) -> dict[str, str]:
    """Those of the arguments that name a preset which comes with mvdet."""
    pairs = (argument.partition("=")[::2] for argument in arguments)
    groups = {group.replace("/", "."): group for group in presets.groups(name)}
    return {k: v for k, v in pairs if k in groups and v in presets.choices(groups[k])}


def settings_of(name: str, chosen: dict[str, str] | None = None) -> dict[str, Setting]:
    """By their dotted names, with these presets chosen."""
    kind = COMMANDS[name].settings()
    meanings = kind.descriptions()
    found = {}
    for group, usual in presets.groups(name).items():
        key = group.replace("/", ".")
        choices = f"One of: {', '.join(presets.choices(group))}."
        found[key] = Setting(
            (chosen or {}).get(key, usual) or "null", f"{meanings.get(key, '')} {choices}".strip()
        )
    values = presets.compose(name, kind.defaults(), chosen or {})
    if "refine" in values:  # Its keys exist only once it is chosen.
        from mvdet.refinement.settings import RefineSettings

        values["refine"] = RefineSettings.defaults()
    for key, value in flattened(values).items():
        group, _, last = key.rpartition(".")
        if last != "_target_":
            is_data = group in ("data", "mono.data")
            found[key] = Setting(
                _text(value), DATA_KEYS.get(last, "") if is_data else meanings[key]
            )
    return found


def help_text(name: str, arguments: Sequence[str] = ()) -> str:
    command = COMMANDS[name]
    lines = [command.job, "", *(f"  mvdet {name} {line}".rstrip() for line in command.examples)]
    lines += ["", "Settings, given as key=value:"]
    for key, setting in settings_of(name, chosen_presets(name, arguments)).items():
        start = f"  {key}={setting.default}  ".ljust(36)
        lines.append(textwrap.fill(start + setting.meaning, _WIDTH, subsequent_indent=" " * 36))
    saves_settings = issubclass(command.settings(), OutputSettings)
    repeat = _REPEAT.format(name=name) if saves_settings else ""
    return "\n".join([*lines, "", f"{_FLAGS}{repeat}."])


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _commands_table(rows: dict[str, dict[str, Setting]]) -> list[str]:
    """`rows` has each key's setting in each command that takes it."""
    lines = [_row("Setting", "Default", "Commands", "Meaning"), "|---|---|---|---|"]
    for key, by_command in rows.items():
        alike: dict[Setting, list[str]] = defaultdict(list)
        for name, setting in by_command.items():
            alike[setting].append(name)
        for (default, meaning), names in alike.items():
            takers = "all" if len(names) == len(COMMANDS) else ", ".join(names)
            lines.append(_row(f"`{key}`", f"`{default}`", takers, meaning))
    return lines


def _data_table() -> list[str]:
    lines = [_row("`data=`", "Setting", "Default", "Meaning"), "|---|---|---|---|"]
    for name in presets.choices("data"):
        for key, value in presets.preset("data", name)["data"].items():
            if key != "_target_":
                lines.append(
                    _row(f"`{name}`", f"`data.{key}`", f"`{_text(value)}`", DATA_KEYS[key])
                )
    return lines


def markdown() -> str:
    sections: dict[str, dict[str, dict[str, Setting]]] = defaultdict(lambda: defaultdict(dict))
    for name in COMMANDS:
        for key, setting in settings_of(name).items():
            if not key.removeprefix("mono.").startswith("data."):
                group = key.partition(".")[0] if "." in key else ""
                sections[group][key][name] = setting
    lines = [_HEADING]
    for group, rows in sorted(sections.items()):
        lines += [f"## {group or 'General'}", "", *_commands_table(dict(sorted(rows.items()))), ""]
    lines += ["## data", "", "`mono.data` takes the same keys.", "", *_data_table()]
    return "\n".join(lines)


if __name__ == "__main__":
    print(markdown())
