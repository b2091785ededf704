"""A later version's models are played by subclasses. tests/golden holds the digests themselves."""

import pytest
from pydantic import Field

from surefoot.activities.steps.export.shape import shape_of
from surefoot.flow.fields import Model
from surefoot.flow.steps.export import ExportRequest
from surefoot.flow.steps.files import ExportUpload
from surefoot.flow.steps.http import IdempotencyKey

REQUEST = {"url": "http://vendor.test/orders", "idempotency_key": {}}
UPLOAD = {"connection": "files", "path": "orders.csv"}


class Part(Model):
    name: str
    text: str = ""


class LaterPart(Model):
    added_since: str = "utf-8"
    text: str = ""
    name: str


class LaterKey(IdempotencyKey):
    prefix: str = "sf-"
    window: float = 3600.0


class LaterRequest(ExportRequest):
    compress: bool = False
    parts: list[Part] = Field(default_factory=list)
    idempotency_key: LaterKey | None = None


class StillLaterRequest(LaterRequest):
    parts: list[LaterPart] = Field(default_factory=list)


class LaterUpload(ExportUpload):
    line_end: str = "\r\n"


def shape(model, keys):
    return shape_of(model.model_validate(keys), None)


@pytest.mark.parametrize(
    ("model", "later", "keys"),
    [
        (ExportRequest, LaterRequest, REQUEST),
        (ExportUpload, LaterUpload, UPLOAD),
        (LaterRequest, StillLaterRequest, REQUEST | {"parts": [{"name": "a", "text": "b"}]}),
    ],
)
def test_a_new_field_or_default_moves_no_shape(model, later, keys):
    assert shape(later, keys) == shape(model, keys)


@pytest.mark.parametrize(
    ("later", "keys", "change"),
    [
        (LaterRequest, REQUEST, {"compress": True}),
        (LaterRequest, REQUEST, {"idempotency_key": {"prefix": "other-"}}),
        (LaterRequest, REQUEST | {"parts": [{"name": "a"}]}, {"parts": [{"name": "a", "text": "b"}]}),
        (LaterUpload, UPLOAD, {"line_end": "\n"}),
        (ExportUpload, UPLOAD, {"delimiter": ";"}),
        (ExportUpload, UPLOAD, {"encoding": "cp1252"}),
    ],
)
def test_a_new_field_that_is_set_moves_the_shape(later, keys, change):
    assert shape(later, keys | change) != shape(later, keys)
