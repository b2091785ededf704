"""Plugins: typed Python functions that become step types."""

import hashlib
import importlib.metadata
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeVar, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model, model_validator

from surefoot.exceptions import BadInputError
from surefoot.flow.fields import Identifier, Structure, expressions_in, refusal
from surefoot.flow.loading import explain
from surefoot.flow.plan import Effect
from surefoot.flow.steps import BUILT_IN, Catalog, EffectStep
from surefoot.flow.steps.base import Expressions
from surefoot.flow.values import Json
from surefoot.plugin_api import Connection, File

Function = TypeVar("Function", bound=Callable[..., Any])
PluginSource: TypeAlias = str | os.PathLike[str] | Callable[..., Any]
ENTRY_POINT_GROUP = "surefoot.plugins"
_MARK = "__surefoot_step__"
# Plugins could never have these names, so the lists do not grow. A plugin keeps any name that Surefoot takes later.
_RESERVED_TYPES = {
    *("http", "export", "import", "download", "upload", "set", "filter", "get_value", "set_value", "path", "loop"),
    *("wait", "stop", "llm", "slack", "discord", "telegram", "token_price", "token_feed", "solana_balance"),
    *("solana_transfer", "token_swap", "x402"),
}
_RESERVED_KEYS = {"type", "description", "needs", "on_error", "disabled", "effect", "retry"}


@dataclass(frozen=True)
class Plugin:
    function: Callable[..., Any]
    effect: Effect
    parameters: type[BaseModel]
    connection: str | None = None  # the parameter that takes it

    def bind(
        self, arguments: dict[str, Json], find_file: Callable[[Json], File | None] | None = None
    ) -> dict[str, Any]:
        """Converts the arguments to their annotated types. Raises ValidationError."""
        bound = self.parameters.model_validate(arguments, context=find_file)
        return {str(field.alias): getattr(bound, name) for name, field in self.parameters.model_fields.items()}


class PluginStep(EffectStep):
    needs_base_url = True
    is_plugin = True
    plugin: ClassVar[Plugin]

    @property
    def arguments(self) -> dict[str, Json]:
        fields = self.plugin.parameters.model_fields.items()
        return {str(field.alias): getattr(self, name) for name, field in fields if name in self.model_fields_set}

    @model_validator(mode="after")
    def _check_literal_arguments(self) -> Self:
        if not self.connection_name() and (self.retry.until is not None or self.retry.statuses is not None):
            raise refusal("a plugin has no reply for `until` or `statuses` to look at", "retry")
        if self.retry.until is not None:
            raise refusal("only an `http` step can be polled", "retry", "until")
        try:
            self.plugin.bind(self.arguments)
        except ValidationError as error:
            for path, cause in map(explain, error.errors()):
                if path and not any(expressions_in(self.arguments.get(str(path[0])))):
                    raise refusal(cause, *path) from None
        return self

    def default_effect(self) -> Effect:
        return self.plugin.effect

    def expressions(self) -> Iterable[Expressions]:
        return [Expressions((key,), value, is_sent=True) for key, value in self.arguments.items()]

    def overrides(self) -> Iterable[tuple[str, str]]:
        if self.type in BUILT_IN:
            yield "type", f"this is the plugin `{self.type}`. Rename it to use Surefoot's step type of that name"
        for key in self.arguments.keys() & EffectStep.model_fields.keys():
            yield key, f"`{key}` goes to the plugin `{self.type}`. Rename its parameter to use the step's own `{key}`"


@overload
def step(function: Function, /) -> Function: ...
@overload
def step(*, effect: Literal["read", "idempotent", "write"] = "write") -> Callable[[Function], Function]: ...
def step(function: Callable[..., Any] | None = None, /, *, effect: str = "write") -> Any:
    """Makes a function a step type of its name. Its parameters are the step's keys, and its result is the output."""
    if effect not in tuple(Effect) or not (function is None or callable(function)):
        raise BadInputError('write @surefoot.step(effect=…) with "read", "idempotent" or "write"')

    def mark(function: Function) -> Function:
        setattr(function, _MARK, Effect(effect))
        return function

    return mark if function is None else mark(function)


def load_catalog(sources: Iterable[PluginSource]) -> Catalog:
    """The built-in step types, those of installed packages, and those of some plugin files or decorated functions."""
    plugins: dict[str, type[PluginStep]] = {}
    functions = chain.from_iterable([source] if callable(source) else _import(Path(source)) for source in sources)
    installed = chain.from_iterable(map(_load, importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)))
    for function in dict.fromkeys([*installed, *functions]):
        name = function.__name__.lower()
        if name in plugins or name in _RESERVED_TYPES:
            other = f", from {_place(plugins[name].plugin.function)}" if name in plugins else ""
            raise _refusal(function, f"there is already a step type `{name}`{other}")
        try:
            plugins[name] = _step_model(name, function)
        except (NameError, PydanticUserError) as error:
            raise _refusal(function, f"its annotations cannot be read: {str(error).splitlines()[0]}") from None
    return {**BUILT_IN, **plugins}


def _load(entry: importlib.metadata.EntryPoint) -> list[Callable[..., Any]]:
    """An entry point names a module, or one function."""
    package = f" of the package {entry.dist.name}" if entry.dist else ""
    place = f"The entry point `{entry.name} = {entry.value}`{package}"
    try:
        target = entry.load()
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        raise BadInputError(f"{place} cannot be loaded: {cause}. Repair the package, or uninstall it") from None
    if not (functions := _marked(vars(target).values() if isinstance(target, ModuleType) else [target])):
        raise BadInputError(f"{place} has no function that is decorated with @surefoot.step")
    return functions


def _marked(values: Iterable[Any]) -> list[Callable[..., Any]]:
    return [value for value in values if isinstance(getattr(value, _MARK, None), Effect)]


def _import(file: Path) -> list[Callable[..., Any]]:
    name = "surefoot_plugin_" + hashlib.sha256(bytes(file.resolve())).hexdigest()[:12]
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file) if file.is_file() else None
        if spec is None or spec.loader is None:
            raise BadInputError(f"{file}: there is no such Python file to load as a plugin")
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            lines = [one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == spec.origin]
            line = lines[-1] if lines else getattr(error, "lineno", 1)
            cause = f"{type(error).__name__}: {error}"
            raise BadInputError(f"{file}:{line}: the plugin cannot be loaded: {cause}") from None
    return _marked(vars(sys.modules[name]).values())


def _step_model(name: str, function: Callable[..., Any]) -> type[PluginStep]:
    if not hasattr(function, _MARK):
        raise _refusal(function, "it is not decorated with @surefoot.step")
    hints = get_type_hints(function, include_extras=True)
    typed: dict[str, Any] = {}
    written: dict[str, Any] = {"type": (Literal[name], name)}
    connection = None
    for key, parameter in inspect.signature(function).parameters.items():
        if key in _RESERVED_KEYS:
            raise _refusal(function, f"every step has the key `{key}`, so a parameter cannot have that name")
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise _refusal(function, f"the parameter `{key}` cannot be given by name")
        is_required = parameter.default is parameter.empty
        if hints.get(key) in (Connection, Connection | None):
            if connection:
                raise _refusal(function, "it takes two connections, and a step has one")
            connection, about = key, "The name of a connection, which has the address, the login and the limits."
            written["connection"] = (
                Identifier if is_required else Identifier | None,
                Field(... if is_required else None, description=about),
            )
            continue
        if field := EffectStep.model_fields.get(key):
            written[key] = (ClassVar[Any], field.get_default(call_default_factory=True))  # so it is no longer a key
        # Prefixed, so that a parameter such as `json` or `copy` does not hide a method of the model.
        typed[f"key_{key}"] = (hints.get(key, Any), Field(... if is_required else parameter.default, alias=key))
        written[f"key_{key}"] = (Structure, Field(... if is_required else None, alias=key))
    if connection and "key_connection" in typed:
        raise _refusal(function, "the key `connection` names its connection, so no other parameter can have that name")
    parameters = create_model(name, __config__=ConfigDict(coerce_numbers_to_str=True), **typed)
    model: type[PluginStep] = create_model(f"plugin_{name}", __base__=PluginStep, __doc__=function.__doc__, **written)
    required = {field.alias or key for key, field in model.model_fields.items() if field.is_required()}
    model.can_be_hook = "key_record" in typed and required <= {"record", "lookup"}
    model.plugin = Plugin(function, getattr(function, _MARK), parameters, connection)
    return model


def _place(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else function.__module__


def _refusal(function: Callable[..., Any], cause: str) -> BadInputError:
    return BadInputError(f"{_place(function)}: `{function.__name__}` cannot be a step type: {cause}")
