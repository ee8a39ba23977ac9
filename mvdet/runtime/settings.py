"""Checked settings: what users type, as typed records.

A field's default and docstring are the one definition that Python, Hydra, `--help` and the
reference in the docs all go by.
"""

import difflib
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import to_jsonable_python

from mvdet.errors import InputError

REQUIRED = "???"
"""As Hydra writes it."""
Precision = Literal["auto", "bf16", "fp32"]
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Keys may be in any letter case. An unknown key is refused, with the nearest known one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    is_command: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        names = (field.alias or name for name, field in cls.model_fields.items())
        known = {name.lower(): name for name in names}
        checked = {}
        for key, value in values.items():
            name = known.get(str(key).strip().lower())
            if name is None:
                near = difflib.get_close_matches(str(key).lower(), known, n=1)
                hint = f"did you mean '{known[near[0]]}'?" if near else f"use {', '.join(known)}"
                if not re.fullmatch(r"[\w -]+", str(key)) or (value is None and not near):
                    # Within braces, a comma makes a key of the rest of a password.
                    raise ValueError("a key is unknown; put any text that has commas in quotes")
                raise ValueError(f"unknown key '{key}'; {hint}")
            if name in checked:
                raise ValueError(f"'{name}' is given twice")
            checked[name] = value
        return checked

    @classmethod
    def parse(cls, values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # The input is left out of the message: it may hold a password.
            first = error.errors(include_input=False)[0]
            cause = first["msg"].removeprefix("Value error, ")
            if first["type"] == "model_type":
                cause = "expected keys with values"
            where = ".".join(map(str, first["loc"]))
            if first["type"] == "missing" and cls.is_command:
                raise InputError(f"{where}= is needed") from None
            raise InputError(f"{where}: {cause}" if where else cause) from None

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """As plain values, with REQUIRED for a setting that has no default."""
        return {
            name: REQUIRED
            if field.is_required()
            else to_jsonable_python(field.get_default(call_default_factory=True))
            for name, field in cls.model_fields.items()
        }

    @classmethod
    def descriptions(cls) -> dict[str, str]:
        """Of every setting, by its dotted name."""
        found = {}
        for name, field in cls.model_fields.items():
            if field.description:
                found[name] = " ".join(field.description.split())
            for kind in (field.annotation, *get_args(field.annotation)):
                if isinstance(kind, type) and issubclass(kind, Settings):
                    found |= {f"{name}.{key}": text for key, text in kind.descriptions().items()}
        return found


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """With dotted keys in place of nesting."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        is_nested = isinstance(value, Mapping) and value
        flat |= flattened(value, f"{prefix}{key}.") if is_nested else {f"{prefix}{key}": value}
    return flat


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` may have nested or dotted keys."""
    result = dict(base)
    for dotted, value in changes.items():
        key, _, rest = str(dotted).partition(".")
        change = {rest: value} if rest else value
        if isinstance(change, Mapping):
            before = result.get(key)
            result[key] = merged(before if isinstance(before, Mapping) else {}, change)
        else:
            result[key] = os.fspath(change) if isinstance(change, os.PathLike) else change
    return result
