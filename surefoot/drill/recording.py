"""Writes the fixtures file for `run --record`, from a real run's starting data, requests and replies."""

import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, urlencode

from surefoot.client.client import Client
from surefoot.drill.analysis import wildcard_volatile
from surefoot.drill.fake_secrets import with_fake_wallet
from surefoot.drill.fixtures import Fixtures, parse_or_none, validate
from surefoot.drill.recorder import CallLog, RecordedCall, RecordingServices
from surefoot.drill.redaction import Redactor, without_cookies, without_logins
from surefoot.drill.runner import trigger_of
from surefoot.drill.targets import REQUEST, Target, auths_of, imports_with_cursor, sends_message, targets_of
from surefoot.drill.token_fixtures import token_reply
from surefoot.drill.whole_flow import as_whole, owner_of
from surefoot.exceptions import BadInputError, FlowError, Problem, RefusedError
from surefoot.flow import values
from surefoot.flow.child_flows import descendants
from surefoot.flow.document import read_document
from surefoot.flow.expressions import has_expression
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.masking import is_credential
from surefoot.flow.steps import ExportStep, HttpStep, ImportStep
from surefoot.flow.steps.solana import TokenSwapStep
from surefoot.flow.values import Json
from surefoot.flow.yaml_output import format_yaml
from surefoot.plugins import PluginStep

_INLINE_BYTES = 20_000  # larger content is written to a separate file
_IGNORED_HEADERS = (
    *("date", "server", "connection", "keep-alive", "vary"),
    *("content-length", "content-encoding", "transfer-encoding"),
)


class Recording:
    def __init__(self, file: Path, loaded: LoadedFlow, start: dict[str, Json], earlier: dict[str, Json]) -> None:
        """`earlier` is the file's current content. What its author wrote and a run cannot supply is kept."""
        self._file, self._loaded, self._start, self._earlier = file, loaded, start, earlier
        self._log = CallLog()
        self._folder, self._files = file.with_suffix(".files"), dict[str, bytes]()
        self._swap_wallets: dict[str, str] = {}  # the address of each swap's wallet

    @classmethod
    async def begin(cls, client: Client, flow: str, input: Mapping[str, Any], file: Path) -> "Recording":
        """Call this before the run starts. A run cannot be taken back, so every check is made now."""
        if file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
            raise BadInputError(f"--record: {file} cannot be written")
        if (earlier := _fixtures_in(file) if file.is_file() else {}) is None:
            raise BadInputError(f"--record: {file} is not a fixtures file, and would be overwritten")
        loaded = as_whole(await client.flows.check(await client.find_flow(flow)))
        kept = [await client.values.all(one.flow.name, masked=True) for one in (*descendants(loaded), loaded)]
        start = {
            "input": dict(input),
            "trigger": trigger_of(loaded)[1] if loaded.flow.trigger and loaded.flow.trigger.webhook else {},
            "values": {key: value for own in kept for key, value in own.items()},
            "cursors": await _cursors(client, loaded),
            "connections": without_logins(loaded.shared_connections),
            "collections": await _collections(client, loaded),
        }
        recording = cls(file, loaded, start, earlier)
        if not client.host_with(functools.partial(RecordingServices, loaded=loaded, log=recording._log)):
            raise RefusedError("--record needs the run's worker in this process. Unset TEMPORAL_ADDRESS or the profile")
        return recording

    def write(self, run_id: str) -> None:
        """Raises FlowError if the file cannot be written, or if a drill could not read it."""
        self._redactor, self._run_id = Redactor(self._loaded, self._log, self._start), run_id
        self._swap_wallets = {
            one.call.target.step: value
            for one in self._log.calls
            if isinstance(self._loaded.graph.vertices[one.call.target.step].step, TokenSwapStep)
            for name, value in one.call.query
            if name == "taker"
        }
        data = self._redactor.masked(self._start) | {"connections": self._start["connections"]}
        data["collections"] = {name: self._collection(name, found) for name, found in data["collections"].items()}
        data |= {key: self._earlier[key] for key in ("trigger", "secrets", "flows") if key in self._earlier}
        recorded: dict[Target, list[RecordedCall]] = {}
        for one in self._log.calls:
            is_of_plugin = isinstance(self._loaded.graph.vertices[one.call.target.step].step, PluginStep)
            if not (is_of_plugin and one.call.target.role == REQUEST and one.call.method != "PLUGIN"):
                recorded.setdefault(one.call.target, []).append(one)  # a drill answers for the whole function
        data["calls"] = [
            fixture
            for target in targets_of(self._loaded).values()
            for fixture in (self._fixtures(recorded[target]) if target in recorded else self._default_fixtures(target))
        ]
        answers: dict[str, list[Json]] = {}
        for place, answer in self._log.answers.items():
            answers.setdefault(place.step, []).append(answer)
        data["answers"] = self._earlier.get("answers", {}) | self._redactor.masked(answers)
        data = {key: value for key, value in data.items() if value}
        text = values.dump_text(data, indent=2) + "\n" if self._file.suffix == ".json" else format_yaml(data)
        try:
            for name, content in self._files.items():
                self._folder.mkdir(exist_ok=True)
                (self._folder / name).write_bytes(content)
            self._file.write_text(text, "utf-8")
        except OSError as error:
            raise FlowError([Problem(str(self._file), f"cannot be written: {error.strerror}")]) from None
        validate(Fixtures, read_document(self._file))

    def _collection(self, name: str, found: dict[str, Json]) -> Json:
        """Finds which field is the key, since the store keeps only the key's value."""
        records = list(found.values())
        fields = ("id", *records[0]) if records else ("id",)
        is_key = (all(values.as_text(one.get(field)).strip() == key for key, one in found.items()) for field in fields)
        field = next((field for field, fits in zip(fields, is_key, strict=True) if fits), None)
        if field is None:
            field, records = "_key", [one | {"_key": key} for key, one in found.items()]
        if len(content := b"\n".join(map(values.dump, records))) > _INLINE_BYTES:
            return {"key": field, "file": self._add_file(f"{name}.jsonl", content)}
        return {"key": field, "records": records}

    def _default_fixtures(self, target: Target) -> Iterator[Json]:
        """Makes up replies for calls that the run did not make but a drill will, such as failure notifications."""
        vertex = self._loaded.graph.vertices[target.step]
        if earlier := [call for call in self._earlier.get("calls", ()) if call.get("step") == str(target)]:
            yield from earlier
        elif target.role == "token":  # the run used a cached token
            yield {"step": str(target), "reply": self._token_reply(target, {})}
        elif target.role == "probe":
            yield {"step": str(target), "reply": {"status": 200}}
        elif sends_message(vertex) or (
            target.role == REQUEST
            and (vertex.undoes or vertex.section != "steps")
            and isinstance(vertex.step, HttpStep)
        ):
            yield {"step": str(target), "reply": {"body": {"ok": True}}}

    def _fixtures(self, recorded: list[RecordedCall]) -> Iterator[Json]:
        """Each fixture matches only on what tells its call from the step's others, since the rest may vary by run."""
        queries: dict[tuple[str, str], list[dict[str, str]]] = {}
        for one in recorded:
            queries.setdefault((one.call.method, one.call.path), []).append(dict(one.call.query))
        distinguishing = {address: _differing(each) for address, each in queries.items()}
        by_url: dict[tuple[str, str], list[RecordedCall]] = {}
        for one in recorded:
            url = self._url(one, distinguishing[one.call.method, one.call.path])
            by_url.setdefault((one.call.method, url), []).append(one)
        for (method, url), same in by_url.items():
            known = {"step": str(recorded[0].call.target)} | ({"method": method, "url": url} if url else {})
            answers = [self._reply(one) for one in same]
            # What tells two requests for a token apart is a credential, or is new in each run.
            do_differ = any(one != answers[0] for one in answers) and same[0].call.target.role != "token"
            field, texts = self._distinguishing_field(same) if do_differ else ("", [])
            by_value: dict[str, list[Json]] = {}
            for number, answer in enumerate(answers):
                by_value.setdefault(texts[number] if field else "", []).append(answer)
            for value, replies in by_value.items():
                while replies[-2:-1] == replies[-1:]:  # a fixture repeats its last reply anyway
                    replies.pop()
                sent = {"sent": {field: value}} if field else {}
                yield known | sent | {"reply": replies if len(replies) > 1 else replies[0]}

    def _url(self, recorded: RecordedCall, distinguishing: set[str]) -> str:
        call = recorded.call
        is_message = sends_message(self._loaded.graph.vertices[call.target.step])
        if is_message or call.method in ("PLUGIN", "SQL", "EMAIL"):  # a message's address is its credential
            return ""
        path = "" if self._redactor.is_secret(call.origin + call.path) else self._redactor.path(call.origin, call.path)
        query = [(name, self._stable_text(value)) for name, value in call.query if name in distinguishing]
        return f"{quote(self._stable_text(path), safe='/*:@,')}?{urlencode(query, safe='*')}".removesuffix("?")

    def _stable_text(self, value: Json) -> str:
        return wildcard_volatile(values.as_text(self._redactor.masked(value)), self._run_id)

    def _distinguishing_field(self, same: list[RecordedCall]) -> tuple[str, list[str]]:
        """Returns the body field that best tells these calls apart, and its value in each."""
        bodies = [dict(values.leaves(one.call.body)) for one in same]
        candidates = (path for path in bodies[0] if path and not is_credential(path[-1]))
        shared = (path for path in candidates if all(path in body for body in bodies))
        plain = [path for path in shared if not any(set(str(key)) & set(".[]{}") or key == "" for key in path)][:50]
        texts = {values.format_path(path): [self._stable_text(body[path]) for body in bodies] for path in plain}
        best = max(texts, key=lambda field: len(set(texts[field])), default="")
        return (best, texts[best]) if best and len(set(texts[best])) > 1 else ("", [])

    def _reply(self, recorded: RecordedCall) -> Json:
        if recorded.fault:
            return recorded.fault
        if recorded.call.target.role == "token" and (recorded.status < 300 or recorded.status in (302, 303)):
            body = parse_or_none(recorded.content) or recorded.content.decode(errors="replace")
            return self._token_reply(recorded.call.target, {"body": body, "headers": without_cookies(recorded.headers)})
        headers = without_cookies({name: one for name, one in recorded.headers.items() if name not in _IGNORED_HEADERS})
        is_json = recorded.call.method in ("PLUGIN", "SQL", "EMAIL") or "json" in headers.get("content-type", "")
        body = parse_or_none(recorded.content) if is_json else None
        if wallet := self._swap_wallets.get(recorded.call.target.step):
            body = with_fake_wallet(body, wallet)
        if body is None or (isinstance(body, str) and recorded.call.method != "PLUGIN"):
            # Invalid UTF-8 is kept byte for byte, and a secret inside it is still found.
            body = recorded.content.decode(errors="surrogateescape") if recorded.content not in (b"", b"null") else None
        elif isinstance(body, dict | list) and headers.get("content-type", "").startswith("application/json"):
            del headers["content-type"]
        redact = self._redactor.reply
        reply = {"status": recorded.status, "headers": redact(headers), "body": redact(body)}
        content = values.as_text(reply["body"]).encode(errors="surrogateescape")
        if len(content) > _INLINE_BYTES or b"\0" in content or content.decode(errors="ignore").encode() != content:
            suffix = ".json" if is_json else PurePosixPath(recorded.call.path).suffix
            name = f"{recorded.call.target.step}-{values.digest(content)[:8]}{suffix if suffix[1:].isalnum() else ''}"
            is_bare = recorded.call.method == "PLUGIN" and isinstance(body, str)
            reply |= {"body": None, "file": self._add_file(name, values.dump(reply["body"]) if is_bare else content)}
        return {key: value for key, value in reply.items() if value is not None and (value or key == "body")}

    def _token_reply(self, target: Target, real: dict[str, Json]) -> Json:
        return token_reply(auths_of(self._loaded, target.step), real, self._redactor.masked)

    def _add_file(self, name: str, content: bytes) -> str:
        self._files[name := name.replace("/", ".")] = content  # a child's step has a / in its name
        return f"{self._folder.name}/{name}"


def _differing(queries: list[dict[str, str]]) -> set[str]:
    names = {name for query in queries for name in query if not is_credential(name)}
    return {name for name in names if len({query.get(name) for query in queries}) > 1}


def _fixtures_in(file: Path) -> dict[str, Json] | None:
    try:
        data = read_document(file).data or {}
    except FlowError:
        return None
    if not isinstance(data, dict) or data.keys() - Fixtures.model_fields.keys():
        return None
    calls = data.get("calls", [])
    return data if isinstance(calls, list) and all(isinstance(call, dict) for call in calls) else None


async def _cursors(client: Client, loaded: LoadedFlow) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for name, step in imports_with_cursor(loaded).items():
        source = step.collection, step.cursor and step.cursor.field
        owner, step_id = owner_of(loaded, name)
        stored = await client.sync.cursors(owner.flow.name, step_id)
        if by_per := {one.per: one.value for one in stored if (one.collection, one.field) == source}:
            found[name] = by_per.get("", by_per)
    return found


async def _collections(client: Client, loaded: LoadedFlow) -> dict[str, dict[str, Json]]:
    """Reads the records that the flow could send or delete. A search with an expression could match any record."""
    found: dict[str, dict[str, Json]] = {}
    for step in (vertex.step for vertex in loaded.graph.vertices.values()):
        if (isinstance(step, ExportStep) or (isinstance(step, ImportStep) and step.deletes)) and step.collection:
            search = step.search if isinstance(step, ExportStep) and not has_expression(step.search) else ""
            after = None
            while page := await client.records.page(step.collection, search, limit=1_000, after=after):
                found.setdefault(step.collection, {}).update(page)
                after = next(reversed(page))
    return found
