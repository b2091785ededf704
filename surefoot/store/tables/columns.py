"""The column types and columns that the tables share."""

from typing import Any, NamedTuple

from sqlalchemy import Column, Dialect, Integer, LargeBinary, MetaData, Text, TypeDecorator

from surefoot.flow import values
from surefoot.flow.errors import Code, Failure
from surefoot.flow.queueing import QueueRules
from surefoot.store import sealing
from surefoot.store.sealing import Content

metadata = MetaData()
ENCRYPTED = "encrypted"


class Encrypted(NamedTuple):
    """The form in which a column holds a ciphertext."""

    before: bytes = b""
    after: bytes = b""
    only_if: str | None = None  # a boolean column of the same row

    def around(self, ciphertext: bytes) -> bytes:
        return self.before + ciphertext + self.after


def encrypted(before: bytes = b"", after: bytes = b"", only_if: str | None = None) -> dict[str, Encrypted]:
    """The `info` of a column that is encrypted other than by its type, by which a key rotation finds it."""
    return {ENCRYPTED: Encrypted(before, after, only_if)}


class Json(TypeDecorator[Any]):
    """JSON as text. The databases' own JSON types would not keep a number's digits or the order of keys."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else values.dump_text(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else values.load(value)


class SealedData(TypeDecorator[bytes]):
    """JSON that may be large, and may hold a secret. See `sealing`."""

    impl = LargeBinary
    cache_ok = True

    def __init__(self, content: Content) -> None:
        super().__init__()
        self.content = content

    def process_bind_param(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return value and sealing.current.get().seal(value, self.content)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return value and sealing.current.get().open(value, self.content)


class SealedText(TypeDecorator[Any]):
    """Text, or with `is_json` a JSON value, that may hold a secret."""

    impl = Text
    cache_ok = True

    def __init__(self, content: Content, is_json: bool = False) -> None:
        super().__init__()
        self.content, self.is_json = content, is_json

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        if value is None:
            return None
        return sealing.current.get().seal(values.dump(value) if self.is_json else value.encode(), self.content).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        if value is None:
            return None
        data = sealing.current.get().open(value.encode(), self.content, is_json=self.is_json)
        return values.load(data) if self.is_json else data.decode()


RunData, KeptData = SealedData(Content.RUN_DATA), SealedData(Content.KEPT_DATA)
KeptText, KeptJson = SealedText(Content.KEPT_DATA), SealedText(Content.KEPT_DATA, is_json=True)
DiagnosticText, DiagnosticJson = SealedText(Content.DIAGNOSTICS), SealedText(Content.DIAGNOSTICS, is_json=True)


class FailureJson(TypeDecorator[Failure]):
    impl = DiagnosticJson
    cache_ok = True

    def process_bind_param(self, value: Failure | None, dialect: Dialect) -> Any:
        return value and value.to_payload()

    def process_result_value(self, value: Any, dialect: Dialect) -> Failure | None:
        if value and sealing.HIDDEN in value:
            return Failure(Code.CREDENTIAL_ERROR, value[sealing.HIDDEN], "Use the same SUREFOOT_ENCRYPTION_KEY.")
        return Failure.from_json(value) if value else None


class QueueRulesJson(TypeDecorator[QueueRules]):
    impl = Json
    cache_ok = True

    def process_bind_param(self, value: QueueRules | None, dialect: Dialect) -> Any:
        assert value
        return {"autoResolve": value.auto_resolve, "autoRetry": value.auto_retry, "hasOneItem": value.has_one_item}

    def process_result_value(self, value: Any, dialect: Dialect) -> QueueRules:
        return QueueRules(value["autoResolve"], value["autoRetry"], value.get("hasOneItem", False))


def place_columns(*, primary_key: bool = True) -> list[Column[Any]]:
    """The columns of a `places.Place`."""
    return [
        Column("run_id", Text, primary_key=primary_key, nullable=False),
        Column("loop", Text, primary_key=primary_key, nullable=False),
        Column("position", Integer, primary_key=primary_key, nullable=False),
        Column("step", Text, primary_key=primary_key, nullable=False),
    ]
