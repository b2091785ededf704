"""A flow's `vars`: constants, each of which an environment variable may override."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator

from surefoot.flow.errors import Code, StepError, suggest
from surefoot.flow.expressions import Read
from surefoot.flow.fields import expressions_in, refusal
from surefoot.flow.inputs import Input
from surefoot.flow.values import Json

_PREFIX = "SUREFOOT_VAR_"
_NAME = re.compile(r"[A-Za-z_]\w{0,63}", re.ASCII)
_TYPES: dict[type, Any] = {type(None): "text", str: "text", bool: "boolean", list: "list", dict: "object"}


def _require_constants(written: dict[str, Json]) -> dict[str, Json]:
    taken: dict[str, str] = {}
    for name, value in written.items():
        if not _NAME.fullmatch(name):
            raise refusal(f"`{name}` cannot name a var. Use up to 64 letters, digits and _, with no digit first", name)
        if (other := taken.setdefault(name.upper(), name)) != name:
            raise refusal(f"{_PREFIX}{name.upper()} would override both `{other}` and `{name}`", name)
        for path, _ in expressions_in(value):
            raise refusal("a var is a constant, and cannot hold an expression", name, *path)
    return written


Vars: TypeAlias = Annotated[dict[str, Any], AfterValidator(_require_constants)]


def find_overrides(written: Mapping[str, Json], environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the text that the environment has for each var that it overrides."""
    keys = ((name, _PREFIX + spelling) for name in written for spelling in (name, name.upper()))
    return {name: environment[key] for name, key in keys if key in environment}


def with_overrides(written: Mapping[str, Json], overrides: Mapping[str, str]) -> dict[str, Json]:
    """Reads each override as the type of the value that is written. Raises StepError."""
    found = dict(written)
    for name in written.keys() & overrides.keys():
        try:
            found[name] = Input(type=_TYPES.get(type(written[name]), "number")).read(overrides[name])
        except ValueError as error:
            hint = f"An override has the type of `vars.{name}` in the flow. Correct it, then resume the run."
            raise StepError(Code.CONFIG_ERROR, f"{_PREFIX}{name.upper()} {error}", hint) from None
    return found


def in_environment(written: Mapping[str, Json], environment: Mapping[str, str]) -> dict[str, Json]:
    return with_overrides(written, find_overrides(written, environment))


def unknown_var(read: Read, written: Mapping[str, Json]) -> str | None:
    """Says what is wrong if this reads a var that the flow does not have."""
    if read.path[0] != "vars" or read.guarded or len(read.path) < 2 or read.path[1] in (*written, None):
        return None
    return f"unknown var `{read.path[1]}`. {suggest(str(read.path[1]), written)}"
