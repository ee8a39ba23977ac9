"""YAML as people type it."""

from pathlib import Path
from typing import Any

import yaml

from mvdet.errors import InputError
from mvdet.formats.files import read_text, reading

MAX_BYTES = 2**20


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, so a camera named `01` or `no` keeps its name; refuses repeats."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise InputError(
                        f"line {key.start_mark.line + 1}: '{key.value}' is given twice"
                    )
                seen.add(key.value)
        return node


for _tag in ("opencv-matrix", "opencv-nd-matrix"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_map)  # type: ignore[type-var]


def read_yaml(path: Path) -> Any:
    """Nested lists and dicts of text; an empty value is None."""
    with reading(path, "valid YAML"):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"larger than the limit of {MAX_BYTES // 2**20} MiB for a YAML file")
        # OpenCV's first line, "%YAML:1.0", is no valid directive.
        text = read_text(path).replace("%YAML:", "#", 1)
        try:
            return yaml.load(text, _Loader)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            line = f"line {mark.line + 1}: " if mark else ""
            raise InputError(f"{line}not valid YAML: {getattr(error, 'problem', error)}") from None
