"""The `users` commands."""

from typing import Annotated

import typer

from surefoot.cli import output
from surefoot.cli.common import Commands, Name, with_client
from surefoot.cli.output import table

app = Commands("Manage who may use the server.")


@app.command()
def add(
    name: Name,
    role: Annotated[str, typer.Option(help="admin, manage or monitor.")],
    can_edit: Annotated[bool, typer.Option("--can-edit-retry-data", help="Lets a monitor edit retry data.")] = False,
) -> None:
    """Add a user, and show their token this once."""
    user = with_client(lambda client: client.users.add(name, role, can_edit_retry_data=can_edit))
    output.result(user, f"Added {user.name} as {user.role}. The token is shown only this once:\n{user.token}")


@app.command()
def update(
    name: Name,
    role: Annotated[str | None, typer.Option(help="admin, manage or monitor.")] = None,
    can_edit: Annotated[
        bool | None,
        typer.Option("--can-edit-retry-data/--cannot-edit-retry-data", help="Whether a monitor may edit retry data."),
    ] = None,
) -> None:
    """Change a user's role or grant."""
    user = with_client(lambda client: client.users.update(name, role=role, can_edit_retry_data=can_edit))
    grant = ", and may edit retry data" if user.can_edit_retry_data else ""
    output.result(user, f"{user.name} has the role {user.role}{grant}.")


@app.command()
def renew(name: Name) -> None:
    """Give a user a new token, as when theirs is lost. The old one and their sessions end."""
    user = with_client(lambda client: client.users.renew(name))
    output.result(user, f"The new token of {user.name} is shown only this once:\n{user.token}")


@app.command()
def link(name: Name) -> None:
    """Print a link that signs a user in to the console, once."""
    address = with_client(lambda client: client.users.link(name))
    output.result({"name": name, "link": address}, address)


@app.command("list")
def list_users() -> None:
    """List the users."""
    users = with_client(lambda client: client.users.list())
    rows = [(user.name, user.role, "edits retry data" if user.can_edit_retry_data else "") for user in users]
    output.result(users, lambda: table(("User", "Role", "Grant"), rows, "There are no users."))


@app.command()
def delete(name: Name) -> None:
    """Delete a user. Their token stops working at once."""
    with_client(lambda client: client.users.delete(name))
    output.result({"name": name}, f"Deleted {name}.")
