"""What `surefoot check` reports about a valid flow: how each step handles failure, and what is risky."""

import contextlib
from collections.abc import Iterator

from surefoot.exceptions import Problem
from surefoot.flow.child_flows import descendants
from surefoot.flow.errors import suggest
from surefoot.flow.expressions import compile_template, dig, has_expression
from surefoot.flow.fields import expressions_in
from surefoot.flow.graph import Graph, Reference, Vertex
from surefoot.flow.loading import LoadedFlow
from surefoot.flow.model import Flow
from surefoot.flow.plan import Effect
from surefoot.flow.static_errors import find_static_errors, is_missing_record
from surefoot.flow.steps import EffectStep, ExportStep, HttpStep, ImportStep, SetValueStep, Step, WaitStep
from surefoot.flow.steps.email import EmailStep
from surefoot.flow.steps.export import compared_fields
from surefoot.flow.steps.http import Request
from surefoot.flow.steps.services import MessageStep
from surefoot.flow.steps.waiting import ApprovalStep, CallbackStep
from surefoot.flow.times import format_duration, may_mean_months, parse_duration
from surefoot.flow.values import Json, KeyPath, leaves

_Warnings = Iterator[tuple[KeyPath, str]]
_STEP_FIELDS = ("output", "status", "error", "undo")


def describe(loaded: LoadedFlow) -> dict[str, Json]:
    steps = {}
    for vertex in loaded.graph.vertices.values():
        step = vertex.step
        sender = step.sender if isinstance(step, ExportStep) else step
        steps[vertex.id] = {
            "type": step.type,
            "effect": sender.actual_effect if isinstance(sender, EffectStep) else None,
            "retryWaits": sender.retry.timing.waits() if isinstance(sender, EffectStep) else [],
            "onError": "continue" if vertex.undoes else step.on_error,
            "when": step.when,
            "dependsOn": list(vertex.depends_on),
            "alternatives": [group for group in vertex.one_of if len(group) > 1],
            "dependants": loaded.graph.dependants(vertex.id),
            "depth": len(vertex.containers),
        }
    return {"flow": loaded.flow.name, "steps": steps, "warnings": [str(warning) for warning in find_risks(loaded)]}


def find_risks(loaded: LoadedFlow) -> list[Problem]:
    files = (child for child in descendants(loaded, only_files=True) if child.document.file)
    return list(dict.fromkeys(risk for one in (loaded, *files) for risk in _own_risks(one)))


def _own_risks(loaded: LoadedFlow) -> list[Problem]:
    graph = loaded.graph
    found = [*find_static_errors(graph), *_unknown_names(graph), *_unknown_fields(graph.output_references)]
    found += _minutes_that_look_like_months(loaded)
    found += _nested_forms_without_style(loaded)
    if loaded.flow.trigger:
        found += ((("trigger", key), risk) for key, risk in loaded.flow.trigger.risks())
    for vertex in loaded.graph.vertices.values():
        found += _unknown_fields(vertex.references)
        found += (((*vertex.path, key), message) for key, message in sorted(vertex.step.overrides()))
        found += () if vertex.undoes else _runs_after_skipped_step(vertex, loaded)
        found += _waits_past_timeout(vertex, loaded.flow)
        found += _sent_again_after_undo(vertex, graph)
        found += _wait_risks(vertex, loaded)
        found += _approval_may_be_left_out(vertex, graph)
        for path, call in vertex.step.calls().items():
            found += _retry_may_repeat_write(call, (*vertex.path, *path))
            if isinstance(call, HttpStep) and call.paginate:
                found += (((*vertex.path, *path, "paginate", key), risk) for key, risk in call.paginate.risks())
        if isinstance(vertex.step, ImportStep):
            found += _import_risks(vertex.step, vertex)
        if isinstance(vertex.step, ExportStep):
            found += _export_may_resend(vertex.step, vertex.path)
    return [*loaded.document.warnings, *(loaded.document.problem(*warning) for warning in dict.fromkeys(found))]


def _unknown_names(graph: Graph) -> _Warnings:
    for reference, known in graph.unknown_names():
        if not is_missing_record(reference):
            name = str(reference.read.path[0])
            yield reference.path, f"`{name}` is not defined here. {suggest(name, known)}"


def _unknown_fields(references: list[Reference]) -> _Warnings:
    for reference in references:
        path = reference.read.path
        if reference.read.step and len(path) > 2 and path[2] not in (*_STEP_FIELDS, None):
            yield reference.path, f"a step has no `{path[2]}`. {suggest(str(path[2]), _STEP_FIELDS)}"


def _minutes_that_look_like_months(loaded: LoadedFlow) -> _Warnings:
    texts = ((path, text) for path, text in leaves(loaded.document.data) if isinstance(text, str))
    if not (candidates := [(path, text) for path, text in texts if may_mean_months(text) and not has_expression(text)]):
        return
    read = loaded.flow.model_dump(by_alias=True)
    waits = [(*one.path, "duration") for one in loaded.graph.vertices.values() if isinstance(one.step, WaitStep)]
    for path, text in candidates:
        with contextlib.suppress(LookupError):
            if path in waits or isinstance(dig(read, path), float):  # only a duration or a rate becomes a number
                yield path, f"the M in `{text}` is minutes, not months. Write `{text.lower()}`, or days such as 30d"


def _runs_after_skipped_step(vertex: Vertex, loaded: LoadedFlow) -> _Warnings:
    step = vertex.step
    if not (step.is_write or isinstance(step, SetValueStep)):
        return
    chain = (*vertex.containers, vertex)
    own_ids = {link.id for link in chain}
    for follower in chain:
        while follower.step.needs is None and follower.above:
            follower = follower.above
            if follower.step.on_error == "skip" and own_ids.isdisjoint(loaded.graph.dependants(follower.id)):
                message = f"`{vertex.id}` only follows `{follower.id}`, so it runs even when `{follower.id}` is skipped"
                yield vertex.path, f"{message}. If it should not, add `needs: [{follower.id}]`"


def _sent_again_after_undo(vertex: Vertex, graph: Graph) -> _Warnings:
    """A second message does little harm. Nothing but `output` can fail after the last step."""
    step = vertex.step
    if not (graph.undoable and step.is_write and vertex.section == "steps") or step.undo or vertex.undoes:
        return
    is_last = not vertex.loops and vertex is [one for one in graph.inside(None) if one.section == "steps"][-1]
    read = next((one.read.step for one in vertex.references if one.read.step in graph.undoable), None)
    if read and not (is_last or isinstance(step, MessageStep | EmailStep)):
        message = f"it reads `{read}`. If a later step fails, that is undone, and a resume sends `{vertex.id}` again"
        yield vertex.path, f"{message}. Give it an `undo` too"


def _waits_past_timeout(vertex: Vertex, flow: Flow) -> _Warnings:
    step = vertex.step
    limit, timeout = ("undo_timeout", flow.undo_timeout) if vertex.undoes else ("timeout", flow.timeout)
    if isinstance(step, WaitStep) and not has_expression(step.duration):
        key, seconds = "duration", parse_duration(step.duration)
    elif isinstance(step, EffectStep) and "retry" in step.model_fields_set:
        key, seconds = "retry", sum(step.retry.timing.waits())
    else:
        return
    if seconds >= timeout:
        message = f"it waits {format_duration(seconds)}, but the run's `{limit}` is {format_duration(timeout)}"
        yield (*vertex.path, key), message


def _wait_risks(vertex: Vertex, loaded: LoadedFlow) -> _Warnings:
    step = vertex.step
    reads = (reference.read for one in loaded.graph.vertices.values() for reference in one.references)
    if isinstance(step, CallbackStep) and not any(read.address_of == vertex.id for read in reads):
        yield vertex.path, f"no step reads `steps.{vertex.id}.url`, so no other system is told where to call"
    if (
        isinstance(step, ApprovalStep)
        and step.on_error != "stop"
        and not any(read.step == vertex.id for read in reads)
        and not (step.on_error == "skip" and loaded.graph.dependants(vertex.id))
    ):
        yield (*vertex.path, "on_error"), "no step reads how this ended, so the run goes on alike after a rejection"


def _approval_may_be_left_out(approval: Vertex, graph: Graph) -> _Warnings:
    """Its own `when` says that it is not always needed. To read a step that may be skipped says no such thing."""
    if not isinstance(approval.step, ApprovalStep):
        return
    vertices = graph.inside(None)
    later = [one for one in vertices if one.step.is_write and approval.id in graph.before(one)]
    for cause in (one for one in vertices if one.step.when is not None or one.step.on_error == "skip"):
        if approval.id in (skipped := set(graph.dependants(cause.id))):
            for write in (one for one in later if skipped.isdisjoint(link.id for link in (*one.containers, one))):
                message = f"it is skipped when `{cause.id}` is, and `{write.id}` then runs without a decision"
                yield approval.path, f"{message}. Read `{cause.id}` with `default`, or add `needs: [{approval.id}]`"
                return


def _import_risks(step: ImportStep, vertex: Vertex) -> _Warnings:
    names = {reference.read.path[0] for reference in vertex.references}
    if step.cursor and step.request and "cursor" not in names:
        yield (*vertex.path, "cursor"), "nothing reads `{{ cursor }}`, so every run reads all the records"
    if step.cursor and "cursor" in names and "input" in names and not step.cursor.per:
        message = "runs with different `input` share one cursor. If they read different records, add `per`"
        yield (*vertex.path, "cursor"), message
    if step.deletes and vertex.loops:
        yield (*vertex.path, "missing"), "each item of the loop deletes the records that the others have imported"


def _export_may_resend(step: ExportStep, at: KeyPath) -> _Warnings:
    for number, rule in enumerate(step.failure_updates):
        if step.sender.actual_effect is Effect.WRITE and any(status >= 500 for status in rule.status):
            message = "naming a 5xx states that it means the write was not applied, so the next run may send it again"
            yield (*at, "failure_updates", number, "status"), message
    if step.upload and step.success_update and not has_expression(step.upload.path):
        message = "each run replaces this file, so its records are lost unless it has been collected by then"
        yield (*at, "upload", "path"), message + ". Put `{{ run.id }}` in the name, or `{{NOW}}` in an automation"
    if step.on_missing == "create" and (step.batch or 1) > 1 and not (step.results and step.results.missing):
        yield (*at, "on_missing"), "a batch's 404 does not say which record is missing. Add `results.missing`"
    if step.only_changed and (changing := _reads_the_run(step.update or step.sender)):
        yield (*at, "only_changed"), f"what is sent reads `{changing}`, so every record differs in every run"
    sends_once = step.only_changed or (step.remote_id and not step.update)
    if step.collection and not (sends_once or (step.search and step.success_update)):
        yield at, "without a `search` and a `success_update` that takes a record out of it, every run sends it again"


def _reads_the_run(call: EffectStep) -> str | None:
    reads = (read for _, text in expressions_in(compared_fields(call)) for read in compile_template(text).reads)
    return next((str(read.path[0]) for read in reads if read.path[:2] in (("now",), ("run", "id"))), None)


def _requests(loaded: LoadedFlow) -> Iterator[tuple[KeyPath, Request]]:
    for name, connection in loaded.flow.connections.items():
        if connection.auth and connection.auth.login:
            yield ("connections", name, "auth", "login"), connection.auth.login
    for vertex in loaded.graph.vertices.values():
        for path, call in vertex.step.calls().items():
            if isinstance(call, HttpStep):
                yield (*vertex.path, *path), call
                yield from [((*vertex.path, *path, "verify"), call.verify)] if call.verify else ()


def _nested_forms_without_style(loaded: LoadedFlow) -> _Warnings:
    for path, request in _requests(loaded):
        if isinstance(request.form, dict) and "form_style" not in request.model_fields_set:
            sent = (one for value in request.form.values() for one in (value if isinstance(value, list) else [value]))
            if any(isinstance(one, dict | list) for one in sent):
                message = "a nested value is sent as JSON text. Stripe, PHP and Rails need `form_style: brackets`"
                yield (*path, "form"), f"{message}. If JSON is right, add `form_style: json`"


def _retry_may_repeat_write(step: Step, at: KeyPath) -> _Warnings:
    if not isinstance(step, HttpStep | MessageStep):
        return
    sent = "message" if isinstance(step, MessageStep) else "request" if has_expression(step.method) else step.method
    if step.actual_effect is Effect.WRITE and any(status[0] == "5" for status in step.retry.statuses or ()):
        message = "a 5xx can come after a write was applied. Listing it states that this API never does that"
        yield (*at, "retry", "statuses"), message
    elif (
        step.effect in (Effect.READ, Effect.IDEMPOTENT)
        and step.default_effect() is Effect.WRITE
        and step.retry.max_attempts > 1
    ):
        yield (*at, "effect"), f"this {sent} is sent again after an unclear failure. Be sure that is harmless"
