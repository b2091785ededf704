"""How fixtures write the files in a plugin's result."""

import base64
from collections.abc import Collection
from typing import Any

from surefoot.flow.errors import Code, StepError
from surefoot.flow.values import Json
from surefoot.plugin_api import File

_FILE = "$file"


def file_as_fixture(file: File, secrets: Collection[str]) -> Json:
    """Text is masked later, like any reply. Other bytes cannot be, so they are left out if they hold a secret."""
    described, content = {"name": file.name, "contentType": file.content_type}, file.read_bytes()
    try:
        return {_FILE: described | {"text": content.decode()}}
    except UnicodeDecodeError:
        content = b"" if any(secret.encode() in content for secret in secrets) else content
        return {_FILE: described | {"base64": base64.b64encode(content).decode()}}


def with_files(body: Json) -> Any:
    if isinstance(body, list):
        return list(map(with_files, body))
    if not isinstance(body, dict):
        return body
    if body.keys() != {_FILE} or not isinstance(stated := body[_FILE], dict):
        return {key: with_files(inner) for key, inner in body.items()}
    try:
        content = base64.b64decode(str(stated["base64"])) if "base64" in stated else str(stated.get("text", ""))
    except ValueError:
        raise StepError(Code.CONFIG_ERROR, f"The `base64` of a `{_FILE}` in the fixtures is not base64") from None
    return File(content, str(stated.get("name", "")), str(stated.get("contentType", "")))
