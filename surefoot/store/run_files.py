"""The stored files that one run may use, for its steps and expressions."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import BinaryIO

from surefoot.exceptions import BadInputError, NotFoundError, UnavailableError
from surefoot.flow.errors import Code, Recourse, StepError
from surefoot.flow.expressions import Piece
from surefoot.flow.fields import is_one_expression
from surefoot.flow.files import File, file_shapes, has_file_shape
from surefoot.flow.values import Json
from surefoot.flow.warnings import WarningCode
from surefoot.store import files
from surefoot.store.database import Database

_KEPT_HINT = "A file is deleted with its run. Keep a field of it, such as `sha256`, or its bytes with `| base64`."
_SENT_HINT = "Send it alone as `body`, as a part of `multipart`, or with `| base64`. Or name a field, such as `name`."


class RunFiles:
    """Expressions cannot wait, so `find` and `read_whole` block. They query only for a value with a file's shape."""

    def __init__(self, database: Database, lineage: str) -> None:
        self._database, self._lineage = database, lineage
        self.warn: Callable[[WarningCode, str], object] = lambda code, message: None

    def find(self, value: Json) -> File | None:
        """For a value that is used where a file could be."""
        if not has_file_shape(value):
            return None
        if (file := self._database.read_blocking(files.find, self._lineage, value)) is None:
            message = "A value looks like a file, but is not one of this run's. It was used as JSON"
            self.warn(WarningCode.NOT_A_FILE, message)
        return file

    def whole_file(self, field: str, pieces: Sequence[Piece], key: str) -> File | None:
        """The file that a field of text gives, if it is one expression. A file cannot be a part of the text."""
        if is_one_expression(field) and (file := self.find(pieces[0].value)):
            return file
        self.refuse_as_text([piece.value for piece in pieces], f"the text of {key}")
        return None

    def refuse_keeping(self, value: Json, where: str) -> None:
        self._refuse(value, f"cannot be kept in {where}", _KEPT_HINT)

    def refuse_as_text(self, value: Json, where: str, hint: str = _SENT_HINT) -> None:
        """The file's description would go in place of its bytes."""
        self._refuse(value, f"cannot be put in {where}", hint)

    def warn_if_in_json(self, value: Json) -> None:
        """It is no error, since a flow may mean to pass on a whole output or delivery as it is."""
        if file := self._first_in(value):
            message = f"`json` holds the description of {file.name}, and not its bytes. For those, use `| base64`"
            self.warn(WarningCode.FILE_NOT_SENT, message)

    def _refuse(self, value: Json, problem: str, hint: str) -> None:
        if file := self._first_in(value):
            raise StepError(Code.EXPRESSION_ERROR, f"The file {file.name} {problem}", hint)

    def _first_in(self, value: Json) -> File | None:
        found = (self._database.read_blocking(files.find, self._lineage, shape) for _, shape in file_shapes(value))
        return next(filter(None, found), None)

    async def save(self, content: BinaryIO | bytes, name: str, content_type: str, secrets: Iterable[str]) -> File:
        try:
            return await files.save(self._database, content, name, content_type, lineage=self._lineage, secrets=secrets)
        except (UnavailableError, BadInputError, OSError) as error:
            message = f"The file could not be stored: {error}"
            raise StepError(Code.INTERNAL_ERROR, message, "", Recourse.TRANSIENT, maybe_applied=True) from None

    async def read(self, file: File) -> AsyncIterator[bytes]:
        try:
            async for chunk in files.read(self._database, file):
                yield chunk
        except (UnavailableError, BadInputError, NotFoundError) as error:
            recourse = Recourse.NOT_APPLIED if isinstance(error, UnavailableError) else None
            raise StepError(Code.INTERNAL_ERROR, f"{file.name} could not be read: {error}", "", recourse) from None

    def read_whole(self, file: File) -> bytes:
        return self._database.read_blocking(files.read_whole, file)

    async def copy(self, file: File, into: BinaryIO) -> None:
        async for chunk in self.read(file):
            await asyncio.to_thread(into.write, chunk)
