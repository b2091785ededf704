import pytest

from tests.activities.connectors.test_file_transfers import flow
from tests.support.file_servers import serve_files

RECORDS = [{"id": "Köln|Süd", "phone": "+49 30 1234"}]
FILE = 'id|phone\r\n"Köln|Süd"|+49 30 1234\r\n'.encode("cp1252")
OPTIONS = 'encoding: cp1252, delimiter: "|", escape_formulas: false'


@pytest.fixture
async def server(tmp_path):
    async with serve_files("ftp", tmp_path / "served") as server:
        yield server


async def test_items_a_template_and_an_export_write_the_same_file_and_it_is_read_back(run, server):
    row = "{{ input.rows[0].id }}|{{ input.rows[0].phone }}"
    report = await run(
        f"""
        connections: {{files: {server.connection()}}}
        steps:
          a: {{type: upload, connection: files, path: a.csv, items: "{{{{ input.rows }}}}", {OPTIONS}}}
          b: {{type: upload, connection: files, path: b.csv, content: "id|phone\\r\\n{row}\\r\\n", {OPTIONS}}}
          c: {{type: export, items: "{{{{ input.rows }}}}", upload: {{connection: files, path: c.csv, {OPTIONS}}}}}
          rows: {{type: download, connection: files, path: a.csv, format: csv, encoding: cp1252, delimiter: "|"}}
          text: {{type: download, connection: files, path: a.csv, encoding: cp1252}}
        """,
        rows=RECORDS,
    )
    assert server.files() == {"a.csv": FILE, "b.csv": FILE, "c.csv": FILE}
    assert report.steps["rows"].output == {"items": RECORDS}
    assert report.steps["text"].output == {"content": FILE.decode("cp1252")}


async def test_nothing_is_uploaded_if_the_encoding_lacks_a_character(run, server):
    report = await run(flow(server, "type: upload, path: a.csv, items: [{city: Łódź}], encoding: cp1252"))
    assert "row 2, column `city`: 'Ł'" in report.error["message"]
    assert server.files() == {}
