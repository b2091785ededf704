"""What the commands share: options, the parsing of inputs, and opening a client."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAlias, TypeVar

import typer

from surefoot.cli import output
from surefoot.exceptions import BadInputError

if TYPE_CHECKING:
    from surefoot.client.client import Client

T = TypeVar("T")
_AsJson: TypeAlias = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Resend: TypeAlias = Annotated[bool, typer.Option("--resend", help="Writes of unknown outcome did not arrive.")]
Reveal: TypeAlias = Annotated[bool, typer.Option("--reveal", help="Print the exact data, secrets included.")]
Name: TypeAlias = Annotated[str, typer.Argument(metavar="NAME")]
InputPairs: TypeAlias = Annotated[list[str] | None, typer.Option("--input", metavar="K=V", help="An input, as text.")]
InputJson: TypeAlias = Annotated[str | None, typer.Option(metavar="JSON", help="Inputs, as a JSON object.")]
Plugins: TypeAlias = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A Python file that adds step types.")
]


class Commands(typer.Typer):
    """A group of commands. Each gets a `--json` option, and may be an async function."""

    def __init__(self, description: str, **settings: Any) -> None:
        super().__init__(help=description, rich_markup_mode=None, **settings)

    def command(self, name: str | None = None, **settings: Any) -> Callable[[Any], Any]:
        register = super().command(name, **settings)
        return lambda function: register(_as_command(function))

    def narrowed_to(self, word: str) -> Self:
        """With only the command or group of this name, if there is one, since Typer builds all before it runs any."""
        narrowed = copy.copy(self)
        narrowed.registered_groups = [one for one in self.registered_groups if one.name == word]
        narrowed.registered_commands = [
            one for one in self.registered_commands if (one.name or getattr(one.callback, "__name__", None)) == word
        ]
        return narrowed if narrowed.registered_groups or narrowed.registered_commands else self


def _as_command(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def run(*, as_json: bool, **options: Any) -> Any:
        output.as_json = as_json
        status = function(**options)
        return _run_async(status) if inspect.iscoroutine(status) else status

    # Typer reads a command's options from its signature.
    own = inspect.signature(function, eval_str=True).parameters.values()
    as_json = inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_AsJson)
    run.__signature__ = inspect.Signature([*own, as_json])  # type: ignore[attr-defined]
    return run


def _run_async(work: Coroutine[Any, Any, T]) -> T:
    import uvloop

    return uvloop.run(work)


@contextlib.asynccontextmanager
async def open_client(
    plugins: Iterable[Path] | None = None, *, is_service: bool = False, **changes: Any
) -> AsyncIterator[Client]:
    """`changes` override settings. Only a service logs routine events. Print the result after the block, not in it."""
    from surefoot.client.client import Client
    from surefoot.logs import configure_logging
    from surefoot.settings import Settings
    from surefoot.store.actors import Actor, Via, acting_as

    settings = Settings.from_environment().model_copy(update=changes)
    configure_logging(settings, is_service=is_service)
    with output.stdout_to_stderr(), acting_as(Actor(via=Via.CLI)):
        async with Client(settings=settings, plugins=plugins or (), hosts_runs=not is_service) as client:
            yield client


def with_client(action: Callable[[Client], Awaitable[T]]) -> T:
    """For a command that makes a single call."""

    async def run() -> T:
        async with open_client() as client:
            return await action(client)

    return _run_async(run())


def parse_json(text: str, source: str) -> Any:
    from surefoot.flow import values

    try:
        return values.parse(text)
    except ValueError as error:
        raise BadInputError(f"{source}: {error}") from None


def parse_input(input_json: str | None, pairs: Iterable[str] | None) -> dict[str, Any]:
    given = {} if input_json is None else parse_json(input_json, "--input-json")
    if not isinstance(given, dict):
        raise BadInputError('--input-json: it must be an object, such as {"order_id": 7}')
    return given | parse_pairs(pairs, "--input")


def parse_pairs(pairs: Iterable[str] | None, option: str) -> dict[str, str]:
    parsed = {}
    for pair in pairs or ():
        name, separator, value = pair.partition("=")
        if not (name and separator):
            raise BadInputError(f"{option}: `{pair}` is not NAME=VALUE")
        parsed[name] = value
    return parsed
