"""Draws runs and their logs for a terminal."""

import shlex
from datetime import UTC, datetime
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text
from rich.tree import Tree

from surefoot.cli.output import line, printable, table
from surefoot.client.reports import RunReport, RunSummary, StepReport, Wait
from surefoot.flow.errors import LEFT_UNDONE, Failure, format_count
from surefoot.flow.queueing import RecordStatus
from surefoot.flow.times import format_duration, format_elapsed, format_time
from surefoot.flow.values import as_text, dump_excerpt, dump_text

_STATUS_STYLES = {
    "running": ("…", "cyan"),
    "waiting": ("?", "yellow"),
    "succeeded": ("✓", "green"),
    "completed": ("✓", "green"),
    "failed": ("✗", "red"),
    "skipped": ("↷", "yellow"),
    "cancelled": ("■", "magenta"),
    "not_run": ("·", "dim"),
}
_UNDO_STYLES = {
    "succeeded": ("undone", "magenta"),
    "running": ("being undone", "cyan"),
    "pending": ("not undone yet", "yellow"),
    "failed": ("undo failed", "red"),
}
_SHOWN_CHARACTERS = 2_000
_SHOWN_BODY_CHARACTERS = 500


def run_tree(report: RunReport) -> RenderableType:
    mark, colour = _STATUS_STYLES[report.status]
    title = Text.assemble((f"{mark} ", colour), (report.flow, "bold"), "  ", (_status(report), colour))
    title.append(f"  {format_elapsed(report.started_at, report.ended_at)}  run {report.run_id}", "dim")
    if report.parent_run_id:
        title.append(f"  started by {report.parent_step} of run {report.parent_run_id}", "dim")
    if report.dry_run:
        title.append("  dry run: nothing was sent or changed", "bold yellow")
    tree = Tree(title, guide_style="dim")
    nodes: dict[tuple[str | None, str | None], Tree] = {(None, None): tree}
    for name, step in report.steps.items():
        if (step.parent, step.group) not in nodes:
            nodes[step.parent, step.group] = nodes[step.parent, None].add(Text(f"{step.group}:", "dim"))
        # An error from inside a path or a loop is shown where it happened.
        failure = Failure.from_json(step.error) if step.error else None
        details = _failure_lines(failure) if failure and failure.step in (None, name) and not _undone(step) else []
        details += _failure_lines(Failure.from_json(step.undo.error), "undo: ") if step.undo and step.undo.error else []
        nodes[name, None] = nodes[step.parent, step.group].add(Group(step_line(name, step), *details))
    failure = Failure.from_json(report.error) if report.error else None
    ending = _failure_lines(failure) if failure and not failure.step else []
    if (
        any("/" in name for name in report.unknown_writes) and report.ended_at
    ):  # the tree shows one iteration, and no child
        ending.append(line(f"Writes of unknown outcome: {', '.join(report.unknown_writes)}", "red"))
    ending += _dry_run_lines(report) if report.dry_run and report.ended_at else []
    ending += map(wait_line, report.waiting)
    for one in report.warnings:
        ending.append(line(f"warning: {one.step or 'output'}: {one.code}: {one.message}", "yellow"))
    if report.output is not None:
        output = dump_text(report.output, indent=2)
        cut = "… (--json prints it all)" if len(output) > _SHOWN_CHARACTERS else ""
        ending.append(line(f"output: {output[:_SHOWN_CHARACTERS]}{cut}"))
    return Group(tree, *ending)


def wait_line(wait: Wait) -> Text:
    if wait.type != "approval":
        return line(f"{wait.step} waits for a call to `surefoot serve`. `runs waiting` has its address", "yellow")
    command = shlex.join(["surefoot", "runs", "approve", wait.run_id, wait.step])
    return line(f"{wait.step} asks: {wait.message or 'May the run go on?'}", "yellow").append(
        f"\n  {command}  (or reject)"
    )


def _dry_run_lines(report: RunReport) -> list[Text]:
    lines = [] if report.would_send else [line("Nothing would be sent.", "bold")]
    for step, count in report.would_send_counts.items():
        requests = [one for one in report.would_send if one.step == step]
        first = f", of which these are the first {len(requests)}" * (len(requests) < count)
        lines.append(line(f"{step} would send {format_count(count, 'request')}{first}:", "bold"))
        for one in requests:
            body = "" if one.body is None else dump_excerpt(one.body, _SHOWN_BODY_CHARACTERS)
            lines.append(line(f"  {one.method} {one.url or ''}").append(line(f"  {body}", "dim")))
    for record in report.would_fail:
        cause = _headline(Failure.from_json(record.error)) if record.error else ""
        lines.append(line(f"would fail: {record.step}: {record.trace_key or 'a record'}: {cause}", "red"))
    return lines + [line(f"not tried: {one.step}: {one.reason}", "yellow") for one in report.not_tried]


def _undone(step: StepReport) -> str | None:
    """What a dry run says of a step that it has left out."""
    code = Failure.from_json(step.error).code if step.error else None
    return code.lower() if code in LEFT_UNDONE else None


def _status(run: RunSummary) -> str:
    return "held" if run.held else run.status


def step_line(name: str, step: StepReport) -> Text:
    mark, colour = _STATUS_STYLES[step.status]
    has_fields = isinstance(step.output, dict) and step.type == "http"
    remarks = [
        step.type,
        step.iteration is not None and f"index {step.iteration}",
        step.failed_iterations and f"failed in {format_count(step.failed_iterations, 'iteration')}",
        step.child_run_id and f"run {step.child_run_id}",
        step.attempts > 1 and f"{step.attempts} attempts",
        step.skipped_for and f"depends on {step.skipped_for}",
        has_fields and step.output.get("verified") and "found by verify, so not sent again",
        has_fields and step.output.get("partial") and f"partial: {step.output['reason']}",
        step.type == "export" and _export_progress(step),
        step.type == "loop" and step.output.get("failed") and f"{step.output['failed']} in the error queue",
        "reused" if step.reused else step.attempts and format_elapsed(step.started_at, step.ended_at),
    ]
    text = Text.assemble((f"{mark} ", colour), name, "  ", ((_undone(step) or step.status).replace("_", " "), colour))
    if step.undo:
        text.append(", ").append(*_UNDO_STYLES[step.undo.status])
    return text.append("  " + printable(", ".join(map(str, filter(None, remarks)))), "dim")


def _export_progress(step: StepReport) -> str:
    if "total" not in step.output or step.started_at is None:
        return ""
    if "wouldSend" in step.output:
        return _counts(step.output)
    seconds = max(((step.ended_at or datetime.now(UTC)) - step.started_at).total_seconds(), 0.001)
    rate = (step.output["sent"] + step.output["handled"] + step.output["failed"]) / seconds
    return _counts(step.output) + ("" if step.reused else f", {rate:,.0f}/s")


def _counts(counts: dict[str, Any]) -> str:
    by_status = (f"{counts[status]:,} {status}" for status in RecordStatus if counts.get(status))
    if "wouldCreate" in counts:  # these say more than their sum
        counts = counts | {"wouldSend": 0}
    planned = (f"would {name[5:].lower()} {counts[name]:,}" for name in counts if name[:5] == "would" and counts[name])
    return ", ".join([format_count(counts["total"], "record"), *planned, *by_status])


def _failure_lines(failure: Failure, label: str = "") -> list[Text]:
    return [Text(f"  {label}{_headline(failure)}", "red"), line(f"  hint: {failure.hint}", "dim")]


def _headline(failure: Failure) -> str:
    outcome = f" [outcome: {failure.outcome}]" if failure.outcome else ""
    return printable(f"{failure.code}: {failure.message}{outcome}")


def runs_table(runs: list[RunSummary]) -> RenderableType:
    rows = [
        (
            run.run_id,
            run.flow,
            Text(_status(run), _STATUS_STYLES[run.status][1]),
            run.trigger,
            format_time(run.started_at),
            format_elapsed(run.started_at, run.ended_at),
            run.warning_count or None,
            run.error and Failure.from_json(run.error).code,
        )
        for run in runs
    ]
    headings = ("Run", "Flow", "Status", "Trigger", "Started", "Took", "Warnings", "Error")
    return table(headings, rows, "There are no such runs.")


def log_table(entries: list[dict[str, Any]]) -> RenderableType:
    rows = []
    for entry in entries:
        place = "/".join(filter(None, [entry.get("iteration"), entry["step"]]))
        rows.append((format_time(entry["at"]), place, _format_entry(entry)))
    return table(("At", "Step", "What happened"), rows, "Nothing has happened yet.")


def _format_entry(entry: dict[str, Any]) -> Text:
    facts = [
        entry.get("errand"),
        entry.get("traceKey"),
        f"rule {entry['rule']} matched" if entry["event"] == "rule" else entry.get("fate"),
        "total" in entry and _counts(entry),
        entry["event"] == "wait" and "rate limit: everything waits",
        entry["event"] == "answer" and entry["ok"] and (f"approved by {entry['by']}" if "by" in entry else "answered"),
        entry["ok"] and entry.get("comment"),
        "page" in entry and f"page {entry['page']}",
        "attempt" in entry and f"attempt {entry['attempt']}",
        entry.get("waitedMs")
        and f"{'for' if entry['event'] == 'wait' else 'after'} {format_duration(entry['waitedMs'] / 1000)}",
        entry["event"] == "child" and f"run {entry['childRunId']} of {entry['flow']}: {entry['childStatus']}",
        entry.get("request"),
        entry.get("statusCode"),
        "status" in entry and f"the run {entry['status']}",
    ]
    text = line(", ".join(map(str, filter(None, facts))))
    if "error" in entry:
        text.append(f"\n{_headline(Failure.from_json(entry['error']))}", "red")
    if "body" in entry:
        text.append(printable(f"\n{as_text(entry['body'])}"), "dim")
    return text
