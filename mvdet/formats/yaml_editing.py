"""Changing some values of a YAML file, and leaving the rest of its text as it was typed."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import yaml

from mvdet.errors import InputError
from mvdet.formats.yaml_text import TextLoader, parse_documents

_LONGEST_LINE = 100
"""Letters, beyond which a list's item in braces gets a line for each key."""


class _Locator(TextLoader):
    """An alias is a node where it stands, and not the one that it leads to."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if not self.check_event(yaml.AliasEvent):
            return super().compose_node(parent, index)
        alias = self.get_event()
        return yaml.ScalarNode("alias", "", alias.start_mark, alias.end_mark)


class _Dumper(yaml.SafeDumper):
    """Quotes only what `TextLoader` would misread."""

    yaml_implicit_resolvers = TextLoader.yaml_implicit_resolvers

    def ignore_aliases(self, data: Any) -> bool:
        return True


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def _as_text(value: Any) -> Any:
    """As `TextLoader` would give it back."""
    if isinstance(value, Mapping):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_text(item) for item in value]
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return None if value is None else str(value)


def _dumped(value: Any, flow: bool | None) -> str:
    return yaml.dump(
        value,
        None,
        _Dumper,
        default_flow_style=flow,
        width=math.inf,
        allow_unicode=True,
        sort_keys=False,
    )


def _on_one_line(value: Any) -> str:
    return _dumped([value], flow=True).strip()[1:-1]


def _after_colon(value: Any, column: int) -> str:
    """A mapping gets a line for each key. `column` is that of the key before the colon."""
    if not (isinstance(value, dict) and value):
        return f" {_on_one_line(value)}"
    indent = "\n" + " " * (column + 2)
    return "".join(indent + _on_one_line({key: item})[1:-1] for key, item in value.items())


def _as_lines(mapping: dict[str, Any], column: int) -> str:
    indent = "\n" + " " * column
    return "".join(
        f"{indent}{_on_one_line(k)}:{_after_colon(v, column)}" for k, v in mapping.items()
    )


def _end(node: Any) -> int:
    """A block's own mark lies beyond the comments that follow it."""
    if node.id == "scalar" or node.flow_style:
        return node.end_mark.index
    last = node.value[-1]
    return _end(last[1] if node.id == "mapping" else last)


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text
        tokens: Any = pairwise(yaml.scan(text, TextLoader))
        gaps = ((before.end_mark.index, after.start_mark.index) for before, after in tokens)
        pattern = re.compile("#.*")
        self.comments = {m.start(): m[0] for gap in gaps for m in pattern.finditer(text, *gap)}

    def _rescued(self, start: int, end: int, column: int) -> str:
        """The comments of a stretch that is taken out, each on a new line."""
        indent = "\n" + " " * column
        return "".join(indent + text for at, text in self.comments.items() if start <= at < end)

    def _begins_line(self, node: yaml.Node) -> bool:
        mark = node.start_mark
        return not self._text[mark.index - mark.column : mark.index].strip()

    def within(self, node: yaml.Node | None, old: Any, new: Any) -> list[_Splice] | None:
        """None where the node has to be written anew as a whole."""
        if old == new:
            return []
        if isinstance(node, yaml.SequenceNode) and isinstance(new, list):
            are_alike = len(new) == len(old) and all(isinstance(item, dict) for item in new)
            return list(self._items(node, old, new)) if are_alike else None
        if isinstance(node, yaml.MappingNode) and not node.flow_style and isinstance(new, dict):
            can_go = [key.value in new or self._begins_line(key) for key, _ in node.value]
            return list(self._keys(node, old, new)) if new and all(can_go) else None
        return None

    def _items(self, node: yaml.SequenceNode, old: list[Any], new: list[Any]) -> Iterator[_Splice]:
        for item, before, after in zip(node.value, old, new, strict=True):
            if (splices := self.within(item, before, after)) is not None:
                yield from splices
                continue
            start, end, column = item.start_mark.index, _end(item), item.start_mark.column
            comments = self._rescued(start, end, column)
            lead = comments and f"{comments}\n{' ' * column}"
            written = _on_one_line(after)
            if not node.flow_style and len(written) > _LONGEST_LINE:
                written = _as_lines(after, column).lstrip()
            yield _Splice(start, end, lead + written)

    def _keys(self, node: yaml.MappingNode, old: Any, new: Any) -> Iterator[_Splice]:
        column = node.value[0][0].start_mark.column
        own = {key.value: (key, value) for key, value in node.value if key.value in old}
        for name, (key, value) in own.items():
            if name not in new:
                yield self._without(key.start_mark.index, _end(value), column)
            elif (splices := self.within(value, old[name], new[name])) is not None:
                yield from splices
            else:
                yield self._with_value(key.end_mark.index, _end(value), new[name], column)
        # A key that a merge (<<) brought is overruled by one of the mapping's own.
        added = [k for k in new if k not in own and (k not in old or old[k] != new[k])]
        line_end = self._text.index("\n", _end(node))
        yield _Splice(line_end, line_end, _as_lines({key: new[key] for key in added}, column))

    def _without(self, start: int, end: int, column: int) -> _Splice:
        end = self._text.index("\n", end)
        return _Splice(max(start - column - 1, 0), end, self._rescued(start, end, column))

    def _with_value(self, start: int, end: int, value: Any, column: int) -> _Splice:
        comments = self._rescued(start, end, column + 2)
        written = _after_colon(value, column)
        if comments and not written.startswith("\n"):
            written = f"\n{' ' * (column + 1)}{written}"
        return _Splice(start, end, f":{comments}{written}")


def rewritten(text: str, content: Mapping[str, Any]) -> str:
    """`text`, changed to hold `content`. No comment is lost."""
    text = text if text.endswith("\n") else f"{text}\n"
    new = _as_text(content)
    editor = _Editor(text)
    splices = editor.within(yaml.compose(text, _Locator), parse_documents(text)[0], new)
    # Stable, so that what two mappings add at one place stays inner first.
    in_order = sorted(splices or [], key=lambda splice: (splice.start, splice.end))
    for start, end, replacement in reversed(in_order):
        text = text[:start] + replacement + text[end:]
    with suppress(InputError):
        if parse_documents(text) == [new]:
            return text
    # It is all in braces, or the change touches an anchor, which other places depend on.
    return "".join(f"{comment}\n" for comment in editor.comments.values()) + _dumped(new, None)
