"""The `secrets` and `values` commands."""

import getpass
import sys
from typing import Annotated, TypeAlias

import typer

from surefoot.cli import output
from surefoot.cli.common import Commands, Name, Reveal, parse_json, with_client
from surefoot.cli.output import table
from surefoot.exceptions import BadInputError
from surefoot.flow.times import format_time

secrets_app = Commands("Keep secrets in the encrypted store.")
values_app = Commands("Read and change the values that a flow keeps across runs.")
Flow: TypeAlias = Annotated[str, typer.Argument(metavar="FLOW", help="The flow's name.")]
Key: TypeAlias = Annotated[str, typer.Argument(metavar="KEY")]


def _read_standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise BadInputError("Standard input is not UTF-8 text") from None


@secrets_app.command("set")
def set_secret(name: Name) -> None:
    """Store a secret. Its value comes on standard input."""
    from surefoot.store.secrets import variable

    value = getpass.getpass(f"{name}: ") if sys.stdin.isatty() else _read_standard_input()
    with_client(lambda client: client.secrets.set(name, value))
    output.result({"name": name}, f"Stored {name}.")
    if variable(name):
        output.warn(f"SUREFOOT_SECRET_{name} is set here. A worker that has it uses that, and not the stored value")


@secrets_app.command("list")
def list_secrets() -> None:
    """List the names of the stored secrets."""
    stored = with_client(lambda client: client.secrets.list())
    rows = [
        (one["name"], format_time(one["updatedAt"]), f"SUREFOOT_SECRET_{one['name']}" if one["shadowed"] else "")
        for one in stored
    ]
    output.result(stored, lambda: table(("Name", "Updated", "Shadowed here by"), rows, "No secrets are stored."))


@secrets_app.command("delete")
def delete_secret(name: Name) -> None:
    """Delete a stored secret."""
    with_client(lambda client: client.secrets.delete(name))
    output.result({"name": name}, f"Deleted {name}.")


@secrets_app.command("rotate-key")
def rotate_key() -> None:
    """Encrypt everything again under a new key, while workers go on. If it is cut short, run it again."""
    from surefoot.flow.errors import format_count

    done = with_client(lambda client: client.secrets.rotate_key())
    if done.old_key_file:
        advice = f"The new key is in encryption.key: back it up. The old one is in {done.old_key_file}."
    else:
        advice = "Now move the new key to SUREFOOT_ENCRYPTION_KEY, and unset SUREFOOT_NEW_ENCRYPTION_KEY, everywhere."
    dropping = "The old key opens nothing in the database. Drop it once you keep no backup from before now."
    output.result(done, f"Encrypted {format_count(done.reencrypted, 'value')} again.\n{advice}\n{dropping}")
    if done.unreadable:
        output.warn(f"neither key opens {format_count(done.unreadable, 'value')}, stored with a third")


@values_app.command("get")
def get_value(flow: Flow, key: Key, reveal: Reveal = False) -> None:
    """Print a value as JSON, or null if there is none."""
    value = with_client(lambda client: client.values.get(flow, key, masked=not reveal))
    output.result(value)
    if not reveal:
        output.note_masking(value)


@values_app.command("set", context_settings={"ignore_unknown_options": True})  # so that a value may be -1
def set_value(
    flow: Flow,
    key: Key,
    text: Annotated[str | None, typer.Argument(metavar="[VALUE]", help="Text. The default is standard input.")] = None,
    value_json: Annotated[str | None, typer.Option(metavar="JSON", help="The value as JSON instead.")] = None,
) -> None:
    """Change a value."""
    if value_json is not None and text is not None:
        raise BadInputError("Give either VALUE or --value-json")
    if value_json is not None:
        value = parse_json(value_json, "--value-json")
    elif text is not None:
        value = text
    elif sys.stdin.isatty() or not (value := _read_standard_input()):
        raise BadInputError("Give the value as VALUE, with --value-json, or on standard input")
    with_client(lambda client: client.values.set(flow, key, value))
    output.result(value)
