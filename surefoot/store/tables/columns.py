"""What the tables share."""

from typing import Any

from sqlalchemy import (
    Column,
    Dialect,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
)

from surefoot.flow import values

metadata = MetaData()


class Json(TypeDecorator[Any]):
    """JSON as text. The databases' own JSON types would not keep a number's digits or the order of keys."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else values.dump_text(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else values.load(value)


def place_columns(*, primary_key: bool = True) -> list[Column[Any]]:
    """See `places.Place`."""
    return [
        Column("run_id", Text, primary_key=primary_key, nullable=False),
        Column("loop", Text, primary_key=primary_key, nullable=False),
        Column("position", Integer, primary_key=primary_key, nullable=False),
        Column("step", Text, primary_key=primary_key, nullable=False),
    ]
