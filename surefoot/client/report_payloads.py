"""Teaches Temporal's converters about `RunReport`, so that a workflow can return one or pass it on."""

import json
from typing import Any

import msgspec
from pydantic_core import SchemaSerializer, core_schema
from temporalio.converter import TransferTypeConverter, transfer_type_convertible

from surefoot.client.reports import RunReport as RunReport
from surefoot.flow import values


def _to_json(report: RunReport) -> Any:
    return json.loads(values.dump(report))


def _from_json(value: Any) -> RunReport:
    return value if isinstance(value, RunReport) else msgspec.convert(value, RunReport)


class _AsJson(TransferTypeConverter[RunReport, Any]):
    def to_transfer_type(self, value: RunReport) -> Any:
        return _to_json(value)

    def from_transfer_type(self, value: Any, type_hint: type[RunReport]) -> RunReport:
        return _from_json(value)


transfer_type_convertible(_AsJson)(RunReport)  # for any converter, but only as a whole argument or result

# Inside a list, a dataclass or a model, the default converter looks for the first two, and pydantic's for the others.
_SCHEMA = core_schema.no_info_plain_validator_function(
    _from_json, serialization=core_schema.plain_serializer_function_ser_schema(_to_json)
)
for _name, _hook in {
    "dict": _to_json,
    "parse_obj": staticmethod(_from_json),
    "__pydantic_serializer__": SchemaSerializer(_SCHEMA),
    "__get_pydantic_core_schema__": staticmethod(lambda *_: dict(_SCHEMA)),
}.items():
    setattr(RunReport, _name, _hook)
