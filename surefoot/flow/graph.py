"""Works out what each step waits for and depends on, and refuses a flow that cannot be ordered."""

import graphlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from surefoot.flow import limits
from surefoot.flow.errors import join_words, suggest
from surefoot.flow.expressions import Read, Template, compile_template, has_expression
from surefoot.flow.extras import require_extra
from surefoot.flow.fields import expressions_in, may_be_absolute
from surefoot.flow.model import Flow
from surefoot.flow.sql.url import dialect_of
from surefoot.flow.steps import HttpStep, ImportStep, LoopStep, PathStep, Step
from surefoot.flow.steps.base import Expressions
from surefoot.flow.steps.connection import FILE_SERVER_TYPES
from surefoot.flow.steps.control import RUN_NAMES
from surefoot.flow.steps.sql import SqlStep
from surefoot.flow.steps.waiting import WaitingStep
from surefoot.flow.undoing import is_undo_id, undo_id
from surefoot.flow.values import KeyPath


@dataclass(frozen=True)
class Reference:
    """A value that an expression reads, and where in the flow the expression is."""

    read: Read
    path: KeyPath
    part: Expressions
    template: Template

    @property
    def is_own_name(self) -> bool:
        """Whether the template itself defines the name."""
        return self.read.path[0] in self.template.own_names


@dataclass(eq=False)
class Vertex:
    id: str
    step: Step
    path: KeyPath
    containers: "tuple[Vertex, ...]"  # outermost first
    above: "Vertex | None"
    references: list[Reference] = field(default_factory=list)
    waits_for: dict[str, KeyPath] = field(default_factory=dict)  # steps of the same block, each with its cause
    depends_on: dict[str, KeyPath] = field(default_factory=dict)
    one_of: list[list[str]] = field(default_factory=list)  # `depends_on` in groups of alternatives, if any
    undoes: "Vertex | None" = None  # an undo is a vertex too, but waits for nothing

    @property
    def loops(self) -> "list[Vertex]":
        return [container for container in self.containers if isinstance(container.step, LoopStep)]

    @cached_property
    def branches(self) -> dict[str, str | int]:
        """For each `path` step around this step, the branch that this step is in."""
        paths = (container for container in self.containers if isinstance(container.step, PathStep))
        return {path.id: self.path[len(path.path) + 1] for path in paths}

    def excludes(self, other: "Vertex") -> bool:
        """Whether the two are in different branches of one path."""
        return any(other.branches.get(path, branch) != branch for path, branch in self.branches.items())

    @property
    def enclosing_names(self) -> Iterator[str]:
        """The names that the enclosing loops and section define for this step."""
        for loop in self.loops:
            assert isinstance(loop.step, LoopStep)
            yield from (loop.step.item_name, "index")
        yield from {"on_failure": ["error"], "on_pause": ["error", "reason"]}.get(self.section, ())
        yield from ["error"] if self.undoes else ()

    @property
    def section(self) -> str:
        return str(self.path[0])

    @property
    def in_on_failure(self) -> bool:
        return self.section == "on_failure"


class Graph:
    """All of a flow's steps, nested ones included, in file order. It is usable only if `problems` is empty."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.vertices: dict[str, Vertex] = {}
        self.problems: list[tuple[KeyPath, str]] = []
        for section, steps in flow.sections.items():
            self._add(steps, (section,), ())
        self.output_references = list(_references([Expressions(("output",), flow.output)], ()))
        if len(self.inside(None)) > limits.STEPS:
            self._report(("steps",), f"the flow has more than the limit of {limits.STEPS} steps")
        if self.problems:
            return
        for vertex in self.vertices.values():
            self._connect(vertex)
        self._check_references(self.output_references, None)
        if not self.problems:
            self._find_alternatives()
        self._check_order()
        self._check_renames()

    @cached_property
    def secret_names(self) -> list[str]:
        reads = (reference.read for vertex in self.vertices.values() for reference in vertex.references)
        return sorted({read.secret for read in reads if read.secret})

    @cached_property
    def secret_derivations(self) -> list[Template]:
        """The fields that compute something from secrets alone, and the text of each secret that a field may decode."""
        fields = dict.fromkeys(one.template for vertex in self.vertices.values() for one in vertex.references)
        encoded = {read.secret for one in fields if "from_base64" in one.source for read in one.reads if read.secret}
        decoded = [compile_template(f"{{{{ secrets[{name!r}] | from_base64 }}}}") for name in sorted(encoded)]
        return [one for one in fields if "|" in one.source and all(read.secret for read in one.reads)] + decoded

    @cached_property
    def undoable(self) -> list[str]:
        return [vertex.undoes.id for vertex in self.vertices.values() if vertex.undoes]

    def dependants(self, step_id: str) -> list[str]:
        """Returns the steps that are skipped when this one is, unless an alternative to it has run."""
        found = {step_id}
        while more := {v.id for v in self.vertices.values() if not found.isdisjoint(v.depends_on)} - found:
            found |= more
        return [other for other in self.vertices if other in found and other != step_id]

    def before(self, vertex: Vertex) -> set[str]:
        """The steps that have ended, or will never run, by the time that this one begins."""
        found: set[str] = set()
        waiting = [*vertex.containers, vertex]
        while more := {step for one in waiting for step in one.waits_for} - found:
            found |= more
            waiting = [self.vertices[step] for step in more]
        return found | {one.id for one in self.inside(None) if any(around.id in found for around in one.containers)}

    def sources(self, *readers: Vertex) -> set[str]:
        """The steps that these read, directly or through other steps."""
        found: set[str] = set()
        while more := {one.read.step for vertex in readers for one in vertex.references if one.read.step} - found:
            found |= more
            readers = tuple(self.vertices[step] for step in more)
        return found

    def unknown_names(self) -> Iterator[tuple[Reference, tuple[str, ...]]]:
        """Yields each read of a name that is not defined at that place, with the names that are."""
        readers = [(vertex.references, tuple(vertex.enclosing_names)) for vertex in self.vertices.values()]
        for references, around in (*readers, (self.output_references, ())):
            for reference in references:
                known = (*RUN_NAMES, *(["vars"] if self.flow.vars else ()), *around, *reference.part.adds)
                if reference.read.path[0] not in known and not reference.is_own_name:
                    yield reference, known

    def reads_of_vars(self) -> Iterator[Reference]:
        """Leaves out reads of a loop's item that is named `vars`."""
        readers = [(vertex.references, tuple(vertex.enclosing_names)) for vertex in self.vertices.values()]
        for references, around in (*readers, (self.output_references, ())):
            for one in references:
                if one.read.path[0] == "vars" and not (one.is_own_name or "vars" in (*around, *one.part.adds)):
                    yield one

    def inside(self, container: Vertex | None) -> list[Vertex]:
        """The steps in a path or a loop, or with None in the flow, at any depth. Their undos are left out."""
        return [one for one in self.vertices.values() if container in (None, *one.containers) and not one.undoes]

    def is_fatal(self, step_id: str) -> bool:
        """Whether the step's failure fails the run."""
        vertex = self.vertices[step_id]
        is_absorbed = vertex.undoes or any(loop.step.absorbs_failures for loop in vertex.loops)
        return vertex.step.on_error == "stop" and not is_absorbed

    def is_queued(self, step_id: str) -> bool:
        """Whether the step's failure puts its iteration in the error queue."""
        vertex = self.vertices[step_id]
        loop = next((one.step for one in reversed(vertex.loops) if one.step.absorbs_failures), None)
        return vertex.step.on_error == "stop" and isinstance(loop, LoopStep) and loop.queues

    def _report(self, path: KeyPath, message: str) -> None:
        self.problems.append((path, message))

    def _add(self, steps: Mapping[str, Step], path: KeyPath, containers: tuple[Vertex, ...]) -> None:
        if len(containers) > limits.STEP_NESTING:
            self._report(path, f"steps are nested deeper than the limit of {limits.STEP_NESTING}")
            return
        above = None
        for step_id, step in steps.items():
            if step_id in self.vertices:
                self._report((*path, step_id), f"the step id `{step_id}` is used twice. Ids are unique in a flow")
            above = self.vertices[step_id] = Vertex(step_id, step, (*path, step_id), containers, above)
            for inner in step.inner_steps():
                self._add(inner.steps, (*above.path, *inner.path), (*containers, above))
            if step.undo:
                self._add_undo(above, step.undo)

    def _add_undo(self, vertex: Vertex, step: Step) -> None:
        undo = Vertex(undo_id(vertex.id), step, (*vertex.path, "undo"), vertex.containers, None, undoes=vertex)
        self.vertices[undo.id] = undo
        if vertex.section != "steps":
            self._report(undo.path, f"the steps of `{vertex.section}` are never undone")

    def _connect(self, vertex: Vertex) -> None:
        step = vertex.step
        parts = step.all_expressions()
        vertex.references = list(_references(parts, vertex.path))
        for path, call in step.calls().items():
            # A connection is evaluated with the request, so in an export it can read the record.
            adds = next((part.adds for part in parts if part.is_sent and part.path[: len(path)] == path), ())
            vertex.references += self._connection_references(call, (*vertex.path, *path), adds)
        if isinstance(step, ImportStep) and step.cursor and vertex.loops and not has_expression(step.cursor.per):
            message = 'the items of the loop would share one cursor. Tell them apart, as with `per: "{{ item.id }}"`'
            self._report((*vertex.path, "cursor"), message)
        if step.needs is None and vertex.above:
            vertex.waits_for[vertex.above.id] = vertex.path
        for index, needed in enumerate(step.needs or ()):
            path = (*vertex.path, "needs", index)
            if target := self._find(needed, path, vertex):
                self._link(vertex, target, path, depends=True)
        self._check_references(vertex.references, None if vertex.undoes else vertex)

    def _connection_references(self, call: Step, at: KeyPath, adds: tuple[str, ...]) -> Iterable[Reference]:
        name, connections = call.connection_name(), self.flow.connections
        if name is not None and name not in connections:
            self._report((*at, "connection"), f"unknown connection `{name}`. {suggest(name, connections)}")
            return ()
        connection = connections[name] if name else None
        sql = call.sql_call
        types = ["sql"] if sql else list(FILE_SERVER_TYPES) if call.moves_files else [call.connection_type]
        if connection and connection.type not in types:
            wanted = join_words(map(str.upper, types), "or") if types[1:] else types[0].upper()
            self._report((*at, "connection"), f"`{name}` has the type {connection.type}, and this needs {wanted}")
        elif connection and call.needs_base_url and not connection.base_url:
            self._report((*at, "connection"), f"`{name}` has no `base_url`, and this needs one")
        elif connection and isinstance(sql, SqlStep) and (dialect := dialect_of(connection.url or "")):
            if problem := sql.problem([dialect]):
                self._report((*at, "query"), problem)
        elif connection and connection.file_server and connection.file_server.extra:
            try:
                require_extra(connection.file_server.extra)
            except ValueError as error:
                self._report((*at, "connection"), str(error))
        if isinstance(call, HttpStep) and not (connection and connection.base_url):
            for path, url in call.urls().items():
                if not may_be_absolute(url):
                    message = "must start with http:// or https://, unless the step's `connection` has a `base_url`"
                    self._report((*at, *path), message)
        if not name or not connection:
            return ()
        return _references(connection.expressions(name, adds), ("connections",))

    def _check_references(self, references: list[Reference], reader: Vertex | None) -> None:
        references[:] = (self._with_address(reference, reader) for reference in references)
        for reference in references:
            read, path = reference.read, reference.path
            if read.secret and not reference.part.is_sent:
                self._report(path, f"the secret {read.secret} cannot be used here. Secrets belong in what is sent")
            if read.step and (target := self._find(read.step, path, reader)) and reader:
                if not reference.part.after_inner_steps:
                    self._link(reader, target, path, depends=read.needs_output)
                elif reader not in target.containers:
                    self._link(reader, target, path, depends=False)

    def _with_address(self, reference: Reference, reader: Vertex | None) -> Reference:
        """Marks a read of an approval's or a callback's `url`, which does not make the reader wait for that step."""
        read = reference.read
        target = self.vertices.get(read.step or "")
        if not (target and isinstance(target.step, WaitingStep) and read.path[2:3] == ("url",)):
            return reference
        self._find(target.id, reference.path, reader)
        within = [*reader.loops, *[reader] * reference.part.after_inner_steps] if reader else []
        if outside := next((loop for loop in target.loops if loop not in within), None):
            message = f"`{target.id}` has a `url` for each item of `{outside.id}`, so read it inside that loop"
            self._report(reference.path, message)
        return replace(reference, read=replace(read, address_of=target.id))

    def _find(self, step_id: str, path: KeyPath, reader: Vertex | None) -> Vertex | None:
        target = None if is_undo_id(step_id) else self.vertices.get(step_id)
        if target is None:
            message = f"unknown step `{step_id}`. {suggest(step_id, (one.id for one in self.inside(None)))}"
            if hyphenated := next((other for other in self.vertices if other.startswith(f"{step_id}-")), None):
                message += f" An id with a hyphen is read as steps['{hyphenated}']."
            self._report(path, message)
        elif target.section not in ("steps", reader and reader.section):
            self._report(path, f"`{step_id}` is in `{target.section}`, and can be read only from there")
        return target

    def _link(self, reader: Vertex, target: Vertex, path: KeyPath, *, depends: bool) -> None:
        if depends:
            reader.depends_on.setdefault(target.id, path)
        for ours, theirs in zip((*reader.containers, reader), (*target.containers, target), strict=False):
            if ours is not theirs:
                # In different branches, or different sections, the two never run side by side.
                if ours.path[:-1] == theirs.path[:-1]:
                    ours.waits_for.setdefault(theirs.id, path)
                return
        other = "itself" if reader is target else f"`{target.id}`, and one is inside the other"
        self._report(path, f"a cycle: `{reader.id}` waits for {other}")

    def _find_alternatives(self) -> None:
        found = {vertex: list(self._groups(vertex)) for vertex in self.inside(None)}
        for vertex, groups in found.items():
            if any(len(group) > 1 for group in groups):
                vertex.one_of = list({frozenset(group): group for group in groups}.values())
                for step in (step for group in groups for step in group):
                    vertex.depends_on.setdefault(step, vertex.path)

    def _groups(self, reader: Vertex) -> Iterator[list[str]]:
        """Yields each dependency followed by its alternatives. A read cannot add an alternative to `needs`."""
        needed = [self.vertices[step] for step in reader.step.needs or ()]
        for target in needed:
            yield [target.id, *(other.id for other in needed if other.excludes(target))]
        reads = [one.read for one in reader.references if not one.part.after_inner_steps]
        read = [self.vertices[step] for step in dict.fromkeys(one.step for one in reads) if step]
        for step, fallback_for in dict.fromkeys((one.step, one.fallback_for) for one in reads if one.needs_output):
            target = self.vertices[str(step)]
            preferred = (
                fallback_for - {target.id} if fallback_for and self._depends_on_other_branch(target, reader) else ()
            )
            yield [target.id, *(other.id for other in read if other.excludes(target) or other.id in preferred)]

    def _depends_on_other_branch(self, target: Vertex, reader: Vertex) -> bool:
        """Whether the step, or one that it depends on, is in a branch that the reader is not in."""
        found = {target.id}
        while more := {other for step in found for other in self.vertices[step].depends_on} - found:
            found |= more
        return any(self.vertices[step].branches.items() - reader.branches.items() for step in found)

    def _check_renames(self) -> None:
        taken = set(self.vertices)
        for vertex in self.vertices.values():
            if (old := vertex.step.renamed_from) in taken:
                cause = "is still in the flow" if old in self.vertices else "cannot have become two steps"
                self._report((*vertex.path, "renamed_from"), f"the step `{old}` {cause}")
            elif old:
                taken.add(old)

    def _check_order(self) -> None:
        links = (len(v.waits_for) + (sum(map(len, v.one_of)) or len(v.depends_on)) for v in self.vertices.values())
        if sum(links) > limits.STEP_LINKS:
            self._report(("steps",), f"the steps have more than the limit of {limits.STEP_LINKS:,} links")
        try:
            graphlib.TopologicalSorter({v.id: v.waits_for for v in self.vertices.values()}).prepare()
        except graphlib.CycleError as error:
            cycle, order = error.args[1][::-1], list(self.vertices)
            waiter, awaited = next(pair for pair in pairwise(cycle) if order.index(pair[0]) < order.index(pair[1]))
            message = f"a cycle: {' waits for '.join(f'`{step}`' for step in cycle)}."
            if any(self.vertices[step].step.needs is None for step in cycle):
                message += " A step without `needs` waits for the one above it."
            self._report(self.vertices[waiter].waits_for[awaited], message)


def _references(parts: Iterable[Expressions], within: KeyPath) -> Iterator[Reference]:
    for part in parts:
        for path, text in expressions_in(part.value, (*within, *part.path)):
            template = compile_template(text)
            yield from (Reference(read, path, part, template) for read in template.reads)
