"""Decodes the messages in Temporal's payloads with msgspec. The SDK's own way took a fifth of a worker's time."""

import dataclasses

import msgspec
from temporalio.api.common.v1 import Payload
from temporalio.converter import (
    CompositePayloadConverter,
    DataConverter,
    DefaultPayloadConverter,
    JSONPlainPayloadConverter,
)


class _Json(JSONPlainPayloadConverter):
    def from_payload(self, payload: Payload, type_hint: type | None = None) -> object:
        return msgspec.json.decode(payload.data, type=type_hint or object)


class _Payloads(CompositePayloadConverter):
    def __init__(self) -> None:
        usual = DefaultPayloadConverter.default_encoding_payload_converters
        super().__init__(*(_Json() if isinstance(one, JSONPlainPayloadConverter) else one for one in usual))


def with_fast_decoding(converter: DataConverter) -> DataConverter:
    """What is written stays the same, and so does a codec. A converter that someone has chosen is left alone."""
    is_usual = converter.payload_converter_class is DefaultPayloadConverter
    return dataclasses.replace(converter, payload_converter_class=_Payloads) if is_usual else converter
