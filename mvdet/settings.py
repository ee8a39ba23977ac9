"""Checked settings: what users type, as typed records."""

import difflib
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from mvdet.errors import InputError

Precision = Literal["auto", "bf16", "fp32"]
Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    """Keys may be in any letter case. An unknown key is refused, with the nearest known one."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        known = {name.lower(): name for name in cls.model_fields}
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
            raise InputError(f"{where}: {cause}" if where else cause) from None
