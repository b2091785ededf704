"""Data converters with an encrypting codec, as a team would have them."""

from dataclasses import replace

from cryptography.fernet import Fernet
from temporalio.api.common.v1 import Payload
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import DataConverter, DefaultFailureConverterWithEncodedAttributes, PayloadCodec

ENCRYPTED = b"binary/encrypted"
_CIPHER = Fernet(b"k" * 43 + b"=")


class Encryption(PayloadCodec):
    def __init__(self, *, takes_plain):
        self._takes_plain = takes_plain

    async def encode(self, payloads):
        sealed = (_CIPHER.encrypt(one.SerializeToString()) for one in payloads)
        return [Payload(metadata={"encoding": ENCRYPTED}, data=data) for data in sealed]

    async def decode(self, payloads):
        return [
            one if self._takes_plain and one.metadata["encoding"] != ENCRYPTED else self._open(one) for one in payloads
        ]

    def _open(self, payload):
        return Payload.FromString(_CIPHER.decrypt(payload.data))


LENIENT = replace(DataConverter.default, payload_codec=Encryption(takes_plain=True))
STRICT = replace(
    pydantic_data_converter,
    payload_codec=Encryption(takes_plain=False),
    failure_converter_class=DefaultFailureConverterWithEncodedAttributes,
)
