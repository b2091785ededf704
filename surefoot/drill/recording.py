"""`run --record`: turns what one real run started with, sent and heard into a fixtures file."""

import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, urlencode

from surefoot.drill.concealing import Concealer, without_logins
from surefoot.drill.findings import without_moment
from surefoot.drill.fixtures import Fixtures, parse_or_none, validate
from surefoot.drill.recorder import Heard, RecordingServices, Tape
from surefoot.drill.stage import trigger_of
from surefoot.drill.targets import MESSAGE_TYPES, REQUEST, Target, targets_of
from surefoot.exceptions import BadInputError, FlowError, Problem, RefusedError
from surefoot.flow import values
from surefoot.flow.automation.printing import spell_yaml
from surefoot.flow.document import read_document
from surefoot.flow.expressions import has_expression
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.steps import ExportStep, HttpStep
from surefoot.flow.values import Json
from surefoot.starter.client import Client

_INLINE_BYTES = 20_000  # anything larger gets a file of its own
_NOT_WORTH_KEEPING = (
    *("set-cookie", "date", "server", "connection", "keep-alive", "vary"),
    *("content-length", "content-encoding", "transfer-encoding"),
)


class Recording:
    def __init__(self, file: Path, loaded: LoadedFlow, start: dict[str, Json]) -> None:
        self._file, self._loaded, self._start, self._tape = file, loaded, start, Tape()
        self._folder, self._files = file.with_suffix(".files"), dict[str, bytes]()

    @classmethod
    async def begin(cls, client: Client, flow: str, input: Mapping[str, Any], file: Path) -> "Recording":
        """Call it before the run starts. A run's writes are real, so what would spoil the recording is refused now."""
        if file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
            raise BadInputError(f"--record: {file} cannot be written")
        if file.is_file() and not _holds_fixtures(file):
            raise BadInputError(f"--record: {file} is not a fixtures file, and would be overwritten")
        loaded = await client.flows.check(await client.find_flow(flow))
        start = {
            "input": dict(input),
            "trigger": trigger_of(loaded)[1] if loaded.flow.trigger and loaded.flow.trigger.webhook else {},
            "values": await client.values.all(loaded.flow.name),
            "connections": without_logins(loaded.borrowed),
            "collections": await _collections(client, loaded),
        }
        recording = cls(file, loaded, start)
        if not client.host_with(functools.partial(RecordingServices, loaded=loaded, tape=recording._tape)):
            raise RefusedError("--record needs the run's worker in this process. Unset TEMPORAL_ADDRESS or the profile")
        return recording

    def write(self, run_id: str) -> None:
        """Raises FlowError if the file is past what a drill reads."""
        self._hide, self._run_id = Concealer(self._loaded, self._tape), run_id
        data = self._hide.masked(self._start) | {"connections": self._start["connections"]}
        data["collections"] = {name: self._collection(name, found) for name, found in data["collections"].items()}
        heard: dict[Target, list[Heard]] = {}
        for one in self._tape.heard:
            heard.setdefault(one.call.target, []).append(one)
        data["calls"] = [
            fixture
            for target in targets_of(self._loaded).values()
            for fixture in (self._fixtures(heard[target]) if target in heard else self._assumed(target))
        ]
        data = {key: value for key, value in data.items() if value}
        text = values.dump_text(data, indent=2) + "\n" if self._file.suffix == ".json" else spell_yaml(data)
        try:
            for name, content in self._files.items():
                self._folder.mkdir(exist_ok=True)
                (self._folder / name).write_bytes(content)
            self._file.write_text(text, "utf-8")
        except OSError as error:
            raise FlowError([Problem(str(self._file), f"cannot be written: {error.strerror}")]) from None
        validate(Fixtures, read_document(self._file))

    def _collection(self, name: str, found: dict[str, Json]) -> Json:
        """The store keeps a record's key, and not which field it came from."""
        records = list(found.values())
        fields = ("id", *records[0]) if records else ("id",)
        is_key = (all(values.as_text(one.get(field)).strip() == key for key, one in found.items()) for field in fields)
        field = next((field for field, fits in zip(fields, is_key, strict=True) if fits), None)
        if field is None:
            field, records = "_key", [one | {"_key": key} for key, one in found.items()]
        if len(content := b"\n".join(map(values.dump, records))) > _INLINE_BYTES:
            return {"key": field, "file": self._spill(f"{name}.jsonl", content)}
        return {"key": field, "records": records}

    def _assumed(self, target: Target) -> Iterator[Json]:
        """A run that goes well tells nobody, and a drill needs answers for those who are told when it does not."""
        vertex = self._loaded.graph.vertices[target.step]
        if target.role == "token":  # the run had one from before
            yield {"step": str(target), "reply": {"body": {"access_token": "a-recorded-token"}}}
        elif vertex.step.type in MESSAGE_TYPES or (
            target.role == REQUEST and vertex.section != "steps" and isinstance(vertex.step, HttpStep)
        ):
            yield {"step": str(target), "reply": {"body": {"ok": True}}}

    def _fixtures(self, heard: list[Heard]) -> Iterator[Json]:
        """Each names no more of its call than tells it from the step's others, since much else changes by the run."""
        queries = [dict(one.call.query) for one in heard]
        names = {name for query in queries for name in query}
        telling = {name for name in names if len({query.get(name) for query in queries}) > 1}
        by_url: dict[tuple[str, str], list[Heard]] = {}
        for one in heard:
            by_url.setdefault((one.call.method, self._url(one, telling)), []).append(one)
        for (method, url), same in by_url.items():
            known = {"step": str(heard[0].call.target)} | ({"method": method, "url": url} if url else {})
            answers = [self._reply(one) for one in same]
            field, told = self._telling_field(same) if any(one != answers[0] for one in answers) else ("", [])
            by_value: dict[str, list[Json]] = {}
            for number, answer in enumerate(answers):
                by_value.setdefault(told[number] if field else "", []).append(answer)
            for value, replies in by_value.items():
                while replies[-2:-1] == replies[-1:]:  # the last one repeats by itself
                    replies.pop()
                sent = {"sent": {field: value}} if field else {}
                yield known | sent | {"reply": replies if len(replies) > 1 else replies[0]}

    def _url(self, heard: Heard, telling: set[str]) -> str:
        call = heard.call
        is_message = self._loaded.graph.vertices[call.target.step].step.type in MESSAGE_TYPES
        if is_message or call.method == "PLUGIN":  # a message's address is its credential
            return ""
        path = "" if self._hide.is_secret(call.origin + call.path) else self._hide.path(call.origin, call.path)
        query = [(name, self._steady(value)) for name, value in call.query if name in telling]
        return f"{quote(self._steady(path), safe='/*:@,')}?{urlencode(query, safe='*')}".removesuffix("?")

    def _steady(self, value: Json) -> str:
        return without_moment(values.as_text(self._hide.masked(value)), self._run_id)

    def _telling_field(self, same: list[Heard]) -> tuple[str, list[str]]:
        """The field of the body that best tells these calls apart, and its value in each."""
        bodies = [dict(values.leaves(one.call.body)) for one in same]
        shared = (path for path in bodies[0] if path and all(path in body for body in bodies))
        plain = [path for path in shared if not any(set(str(key)) & set(".[]{}") or key == "" for key in path)][:50]
        told = {values.spell_path(path): [self._steady(body[path]) for body in bodies] for path in plain}
        best = max(told, key=lambda field: len(set(told[field])), default="")
        return (best, told[best]) if best and len(set(told[best])) > 1 else ("", [])

    def _reply(self, heard: Heard) -> Json:
        if heard.fault:
            return heard.fault
        if heard.call.target.role == "token" and heard.status < 300:
            return {"body": {"access_token": "a-recorded-token"}}
        headers = {name: value for name, value in heard.headers.items() if name not in _NOT_WORTH_KEEPING}
        is_json = heard.call.method == "PLUGIN" or "json" in headers.get("content-type", "")
        body = parse_or_none(heard.content) if is_json else None
        if body is None or (isinstance(body, str) and heard.call.method != "PLUGIN"):
            # Bytes that are not UTF-8 pass through as they are, and a secret among them is still found.
            body = heard.content.decode(errors="surrogateescape") if heard.content not in (b"", b"null") else None
        elif isinstance(body, dict | list) and headers.get("content-type", "").startswith("application/json"):
            del headers["content-type"]
        reply = {"status": heard.status, "headers": self._hide.reply(headers), "body": self._hide.reply(body)}
        content = values.as_text(reply["body"]).encode(errors="surrogateescape")
        if len(content) > _INLINE_BYTES or content.decode(errors="ignore").encode() != content:
            suffix = ".json" if is_json else PurePosixPath(heard.call.path).suffix
            name = f"{heard.call.target.step}-{values.digest(content)[:8]}{suffix if suffix[1:].isalnum() else ''}"
            is_bare = heard.call.method == "PLUGIN" and isinstance(body, str)
            reply |= {"body": None, "file": self._spill(name, values.dump(reply["body"]) if is_bare else content)}
        return {key: value for key, value in reply.items() if value is not None and (value or key == "body")}

    def _spill(self, name: str, content: bytes) -> str:
        self._files[name] = content
        return f"{self._folder.name}/{name}"


def _holds_fixtures(file: Path) -> bool:
    try:
        data = read_document(file).data
    except FlowError:
        return False
    return data is None or (isinstance(data, dict) and data.keys() <= Fixtures.model_fields.keys())


async def _collections(client: Client, loaded: LoadedFlow) -> dict[str, dict[str, Json]]:
    """The records that the flow's exports could send. A search that is computed could match any."""
    found: dict[str, dict[str, Json]] = {}
    for step in (vertex.step for vertex in loaded.graph.vertices.values()):
        if isinstance(step, ExportStep) and step.collection:
            search, after = "" if has_expression(step.search) else step.search, None
            while page := await client.records.page(step.collection, search, limit=1_000, after=after):
                found.setdefault(step.collection, {}).update(page)
                after = next(reversed(page))
    return found
