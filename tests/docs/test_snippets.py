"""The flows, expressions and figures that the manual shows are right."""

import json
import re

import pytest

import surefoot
from surefoot.flow.document import parse_document
from tests.docs.pages import DOCS, MANUAL, ROOT, blocks

DRILL_KEYS = {"calls", "scenarios"}


def as_flow(text):
    """A snippet may leave out the name and the steps, which every flow needs."""
    data = parse_document(text, "snippet.yaml").data
    return data if "file_configs" in data else {"name": "snippet", "steps": {"a": {"type": "set", "value": 1}}} | data


def flows_in(page):
    texts = [block.text for block in blocks(page) if block.language == "yaml" or '"file_configs"' in block.text]
    return [flow for flow in map(as_flow, texts) if DRILL_KEYS.isdisjoint(flow)]


@pytest.mark.parametrize("page", [page for page in MANUAL if flows_in(page)], ids=lambda page: page.stem)
async def test_every_flow_passes_check(page, settings, tmp_path, monkeypatch):
    plugins = {tmp_path / block.file: block.text for block in blocks(page) if block.file and "@surefoot" in block.text}
    for file, text in plugins.items():
        file.write_text(text)
    for block in blocks(page):  # a flow may name another file of its page
        if block.file and block.language == "yaml":
            (tmp_path / block.file).write_text(block.text)
    monkeypatch.chdir(tmp_path)

    async with surefoot.Client(settings=settings, plugins=list(plugins)) as client:
        for flow in flows_in(page):
            await client.flows.check(flow)


async def test_each_expression_gives_the_value_in_its_comment(client):
    examples = re.findall(r'(?m)^  \w+: "(.*)" +# (.*)$', (DOCS / "reference" / "expressions.md").read_text())
    assert examples

    report = await client.run(as_flow("{}") | {"output": [expression for expression, _ in examples]})

    assert report.output == [json.loads(value) for _, value in examples]


def test_the_figures_in_the_readme_are_those_of_the_benchmarks_page():
    def numbers(text):
        return set(re.findall(r"\d+(?:[,.]\d+)*", text))

    headlines = (ROOT / "README.md").read_text().split("## Figures")[1].split("## ")[0]
    assert numbers(headlines) - numbers((DOCS / "explanation" / "benchmarks.md").read_text()) == set()
