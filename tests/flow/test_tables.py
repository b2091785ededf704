import pytest

from surefoot.exceptions import FlowError
from surefoot.flow.loading import load_flow

IMPORT = {"type": "import", "collection": "orders", "file": "a.csv"}
DOWNLOAD = {"type": "download", "connection": "files", "path": "a.csv"}
UPLOAD = {"type": "upload", "connection": "files", "path": "a.csv", "items": []}


def step_of(keys):
    connections = {"files": {"type": "ftp", "host": "files.example"}}
    return load_flow({"name": "a", "connections": connections, "steps": {"a": keys}}).flow.steps["a"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (IMPORT | {"encoding": "hex"}, "not a text encoding"),
        (IMPORT | {"encoding": "ansi-ish"}, "not a text encoding"),
        (IMPORT | {"delimiter": "||"}, "one character"),
        (IMPORT | {"delimiter": '"'}, "one character"),
        (IMPORT | {"skip_footer": -1}, "greater than or equal to 0"),
        (IMPORT | {"decimal": ","}, "columns that `types` makes numbers"),
        (IMPORT | {"sheet": "A"}, "`sheet` goes with xlsx, and this is CSV"),
        (IMPORT | {"format": "json", "skip_footer": 1}, "`skip_footer` goes with CSV, TSV or xlsx"),
        (IMPORT | {"file": None, "items": [], "types": {"a": "number"}}, "goes with `file` or `content`"),
        (IMPORT | {"types": {"a": "numbr"}}, "Did you mean `number`"),
        (IMPORT | {"types": {"a": "DD.MM.YYYY"}}, "give its format"),
        (IMPORT | {"types": {"a": "%d.%m."}}, "needs a year"),
        (IMPORT | {"types": {"a": "%d.%M.%Y"}}, "a month"),
        (IMPORT | {"types": {"a": "%d.%m.%Y %H:%m"}}, "same part twice"),
        (IMPORT | {"types": {"a": "%d.%m.%Y %I:%M"}}, "both %I and %p"),
        (IMPORT | {"types": {"a": "%d.%m.%Y %H:%M %Z"}}, "Use %z"),
        (IMPORT | {"types": {"a": "%d.%m.%Y%"}}, "cannot be in a date's format"),
        (IMPORT | {"types": {"c": "text"}, "field_map": {"id": "a"}}, "`field_map` does not use `c`"),
        (IMPORT | {"types": {"a": "text"}, "field_map": {"id": "a", "a": "b"}}, "could be the column"),
        (IMPORT | {"types": {"a": "text", "id": "number"}, "field_map": {"id": "a"}}, "a type twice"),
        (DOWNLOAD | {"delimiter": ";"}, "Set `format`"),
        (DOWNLOAD | {"format": "file", "encoding": "cp1252"}, "`encoding` goes with"),
        (UPLOAD | {"path": "a.xlsx", "encoding": "cp1252"}, "and this is xlsx"),
        (UPLOAD | {"format": "json", "escape_formulas": False}, "`escape_formulas` goes with CSV or TSV"),
        (UPLOAD | {"items": None, "content": "{{ input.text }}", "delimiter": ";"}, "one expression"),
    ],
)
def test_an_option_that_cannot_work_is_refused_before_a_run(keys, message):
    with pytest.raises(FlowError, match=message):
        step_of(keys)


@pytest.mark.parametrize("name", ["total", "Betrag"])
def test_types_take_either_name_of_a_mapped_field(name):
    step = step_of(IMPORT | {"types": {name: "number"}, "field_map": {"id": "Nr", "total": "Betrag"}})
    assert step.read_options(step.field_map).types == {"Betrag": "number"}
