"""Finds and checks the flows that a flow's `flow` steps name, at every depth.

A file's content is written into the definition that names it, under `flow_files`. So what is stored needs no disk.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from surefoot.exceptions import FlowError
from surefoot.flow import limits, values
from surefoot.flow.document import Document, read_document
from surefoot.flow.errors import suggest
from surefoot.flow.fields import expressions_in
from surefoot.flow.loading import FlowSource, LoadedFlow, document_of, refusal_of
from surefoot.flow.steps.child_flow import FlowStep
from surefoot.flow.values import Json, KeyPath

Load: TypeAlias = Callable[[Document], LoadedFlow]
_Problems: TypeAlias = Iterator[tuple[KeyPath, str]]
_DEPLOY_IT = "Deploy it first, or give the path of its file"
TOO_DEEP = f"flows are nested deeper than the limit of {limits.FLOW_NESTING}"


class _CannotCallError(Exception):
    """A problem that belongs at the `flow` key of the calling step."""


def with_children(
    loaded: LoadedFlow,
    load: Load,
    deployed: Mapping[str, Json],
    *,
    is_new: bool = True,
    earlier: Json = None,
    advice: str = _DEPLOY_IT,
) -> LoadedFlow:
    """`deployed` has definitions or documents by name. Raises FlowError.

    Unless the flow is new, only its files are looked at.
    A file that is not on disk is taken from `earlier`, a stored definition of the same flow.
    """
    return _Linker(load, deployed, is_new, advice).link(loaded, (), earlier)


def by_name(sources: Iterable[FlowSource]) -> dict[str, Json]:
    """Flows that are about to be deployed. One that cannot be read is reported when it is checked itself."""
    found: dict[str, Json] = {}
    for source in sources:
        with contextlib.suppress(FlowError):
            if isinstance((document := document_of(source)).data, dict):
                found[str(document.data.get("name"))] = document
    return found


def descendants(loaded: LoadedFlow, *, only_files: bool = False) -> list[LoadedFlow]:
    """Each flow that this one can run, at any depth, once."""
    found, seen = [loaded], set[int]()
    for parent in found:
        for vertex_id, child in parent.children.items():
            if id(child) not in seen and (not only_files or parent.flow_steps[vertex_id].names_file):
                seen.add(id(child))
                found.append(child)
    return found[1:]


class _Linker:
    def __init__(self, load: Load, deployed: Mapping[str, Json], is_new: bool, advice: str) -> None:
        self._load, self._deployed, self._is_new, self._advice = load, deployed, is_new, advice
        self._linked: dict[tuple[object, int], LoadedFlow] = {}  # by origin and depth

    def link(self, loaded: LoadedFlow, callers: tuple[str, ...], earlier: Json) -> LoadedFlow:
        document, chain = loaded.document, (*callers, loaded.flow.name)
        kept = (earlier or {}).get("flow_files", {})
        children: dict[str, LoadedFlow] = {}
        problems: list[tuple[KeyPath, str]] = []
        for step_id, step in loaded.flow_steps.items():
            if not (self._is_new or (step.names_file and step.flow not in loaded.flow.flow_files)):
                continue
            at = loaded.graph.vertices[step_id].path
            try:
                children[step_id] = self._child(loaded, step, chain, kept.get(step.flow))
            except _CannotCallError as error:
                problems.append(((*at, "flow"), str(error)))
            else:
                problems += _bad_inputs(step, children[step_id], at) if self._is_new else ()
        if problems:
            raise refusal_of(document, problems)
        named = ((loaded.flow_steps[step_id], child) for step_id, child in children.items())
        files = loaded.flow.flow_files | {step.flow: child.document.data for step, child in named if step.names_file}
        if files:
            document = replace(document, data=document.data | {"flow_files": files})
            if len(values.dump(files)) > limits.EXPANDED_FILE_BYTES:
                limit = f"{limits.EXPANDED_FILE_BYTES // limits.MB} MB"
                raise refusal_of(document, [((), f"the flow files that it names are past the limit of {limit}")])
        flow = loaded.flow.model_copy(update={"flow_files": files})
        return replace(loaded, document=document, flow=flow, children=children)

    def _child(self, parent: LoadedFlow, step: FlowStep, chain: tuple[str, ...], kept: Json) -> LoadedFlow:
        if not step.names_file:
            _refuse_cycle(step.flow, chain)
        origin, read = self._source(parent, step, kept)
        if (key := (origin, len(chain))) not in self._linked:
            document = read()
            try:
                child = self._load(document)
                _refuse_cycle(child.flow.name, chain)
                if len(chain) > limits.FLOW_NESTING:
                    raise _CannotCallError(TOO_DEEP)
                self._linked[key] = self.link(child, chain, kept)
            except FlowError as error:
                if document.file:  # its problems have lines of their own
                    raise
                raise _CannotCallError(f"in {step.flow}: {error.problems[0]}") from None
        return self._linked[key]

    def _source(self, parent: LoadedFlow, step: FlowStep, kept: Json) -> tuple[object, Callable[[], Document]]:
        """Returns what tells the flow from others, and how to read it."""
        name, folder = step.flow, parent.document.folder
        if not step.names_file:
            if name not in self._deployed:
                raise _CannotCallError(f"no flow `{name}` is deployed. {suggest(name, self._deployed)} {self._advice}")
            found = self._deployed[name]
            return name, lambda: found if isinstance(found, Document) else Document(found)
        given, file = parent.flow.flow_files.get(name), folder and Path(folder, name)
        if given is None and file and _is_file(file):
            return file.resolve(), lambda: read_document(file)
        if (given := kept if given is None else given) is not None:
            return id(given), lambda: Document(given)
        if file:
            raise _CannotCallError(f"there is no file {file}")
        advice = "Deploy from disk with `surefoot flows deploy`, or name a deployed flow"
        raise _CannotCallError(f"the file {name} did not come with this flow. {advice}")


def _is_file(file: Path) -> bool:
    try:
        return file.is_file()
    except OSError:  # such as a name that is too long
        return False


def _refuse_cycle(name: str, chain: tuple[str, ...]) -> None:
    if name in chain:
        raise _CannotCallError(describe_cycle(name, chain))


def describe_cycle(name: str, chain: tuple[str, ...]) -> str:
    return "a cycle: " + " runs ".join(f"`{one}`" for one in (*chain[chain.index(name) :], name))


def _bad_inputs(step: FlowStep, child: LoadedFlow, at: KeyPath) -> _Problems:
    """Values that hold expressions are checked when the step runs."""
    if not isinstance(step.input, dict):
        return
    flow = child.flow
    for name in unknown_inputs(child, step.input):
        yield (*at, "input", name), f"{flow.name} has no input `{name}`. {suggest(name, flow.inputs)}"
    for name, spec in flow.inputs.items():
        given = step.input.get(name, spec.default)
        if given is None and spec.required:
            yield (*at, "input"), f"{flow.name} requires the input `{name}`"
        elif not any(expressions_in(given)):
            try:
                spec.read(given)
            except ValueError as error:
                yield (*at, "input", name), str(error)


def unknown_inputs(child: LoadedFlow, given: Mapping[str, Json]) -> list[str]:
    """The names that the flow neither declares nor reads. A misspelt one would leave a default in force."""
    graph = child.graph
    references = [*graph.output_references, *(one for vertex in graph.vertices.values() for one in vertex.references)]
    read = {(*one.read.path, None)[1] for one in references if one.read.path[0] == "input"}
    if None in read or not child.flow.inputs:  # it takes whatever it is given
        return []
    return [name for name in given if name not in child.flow.inputs and name not in read]
