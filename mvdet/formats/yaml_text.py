"""YAML as people type it."""

import re
from pathlib import Path
from typing import Any

import yaml

from mvdet.errors import InputError
from mvdet.formats.files import read_text, reading

MAX_BYTES = 2**20
MAX_VALUES = 500_000
"""With every alias written out. A file within MAX_BYTES that has no aliases holds fewer."""
_INNER_TABS = re.compile(r"(?<=\S)[ \t]*\t[ \t]*|^ *\t[ \t]*(?=#|$)", re.MULTILINE)
"""YAML allows no tab between its words, though nobody can see one there."""


class TextLoader(yaml.SafeLoader):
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

    def construct_document(self, node: yaml.Node) -> Any:
        if _count_values(node, {}) > MAX_VALUES:
            raise InputError(f"its aliases stand for more than the limit of {MAX_VALUES:,} values")
        return super().construct_document(node)


for _tag in ("opencv-matrix", "opencv-nd-matrix"):
    TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", TextLoader.construct_yaml_map)  # type: ignore[type-var]


def _count_values(node: yaml.Node, counts: dict[int, int]) -> int:
    """Each node is counted once, however many aliases lead to it."""
    if isinstance(node, yaml.ScalarNode):
        return 1
    if id(node) not in counts:
        counts[id(node)] = MAX_VALUES + 1  # What a node that holds itself comes to.
        is_mapping = isinstance(node, yaml.MappingNode)
        children = [value for _, value in node.value] if is_mapping else node.value
        counts[id(node)] = 1 + sum(_count_values(child, counts) for child in children)
    return counts[id(node)]


def read_yaml_text(path: Path) -> str:
    """With what YAML would trip on put right."""
    with reading(path, "valid YAML"):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"larger than the limit of {MAX_BYTES // 2**20} MiB for a YAML file")
        # OpenCV's first line, "%YAML:1.0", is no valid directive.
        text = read_text(path).replace("%YAML:", "#", 1).replace("\N{NO-BREAK SPACE}", " ")
        return _INNER_TABS.sub(" ", text)


def parse_documents(text: str) -> list[Any]:
    """Those that are not empty, as nested lists and dicts of text; an empty value is None."""
    try:
        documents = list(yaml.load_all(text, TextLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", error)
        line = f"line {mark.line + 1}: " if mark else ""
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(cause) else ""
        raise InputError(f"{line}not valid YAML: {cause}{hint}") from None
    return [document for document in documents if document is not None]


def read_yaml_documents(path: Path) -> list[Any]:
    with reading(path, "valid YAML"):
        return parse_documents(read_yaml_text(path))


def read_yaml(path: Path) -> Any:
    documents = read_yaml_documents(path)
    if len(documents) > 1:
        raise InputError(f"{path}: a line of three dashes splits it in two; remove that line")
    return documents[0] if documents else None
