"""A field's text, compiled once and rendered many times."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

from jinja2 import Environment, StrictUndefined, TemplateSyntaxError, nodes

from surefoot.flow.errors import Code, StepError
from surefoot.flow.expressions import dates, digests, patterns
from surefoot.flow.expressions.booleans import is_true
from surefoot.flow.expressions.functions import FILTERS, FUNCTIONS, TESTS, TRUTH_TEST
from surefoot.flow.expressions.nulls import field_text, quoted
from surefoot.flow.expressions.references import find_reads, unchain
from surefoot.flow.expressions.rewriting import INTERNALS, Rewriter
from surefoot.flow.expressions.runtime import Evaluation, NoOutput, Piece, UndefinedValueError, dig, evaluation, member
from surefoot.flow.files import READER
from surefoot.flow.values import Json

_ARGUMENT_READERS = dates.ARGUMENT_READERS | digests.ARGUMENT_READERS | patterns.ARGUMENT_READERS
_NAMED_LITERALLY = {"steps": "steps.ID", "secrets": "secrets.NAME"}
_CONDITIONS: tuple[type[nodes.Node], ...] = (nodes.If, nodes.CondExpr, nodes.And, nodes.Or)


class _DataEnvironment(Environment):
    """Filters with an `attribute` argument look it up through these two methods."""

    def getitem(self, obj: Any, argument: Any) -> Any:
        try:
            return member(obj, argument)
        except LookupError:
            return StrictUndefined(hint=str(argument), exc=UndefinedValueError)  # type: ignore[arg-type]

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)


# Comments are switched off, because `{#` is ordinary text in a flow. Constant folding would run unmetered.
_jinja = _DataEnvironment(
    undefined=StrictUndefined, keep_trailing_newline=True, optimized=False, comment_start_string="\0{#"
)
vars(_jinja).update(filters=FILTERS | INTERNALS, tests=TESTS | {TRUTH_TEST: is_true}, globals={})


class Template:
    """Raises ValueError for text that does not parse."""

    def __init__(self, source: str) -> None:
        self.source = source
        # Jinja gives every line break one spelling, so keep the one that the author used.
        jinja = _jinja.overlay(newline_sequence="\r\n") if "\r\n" in source else _jinja
        try:
            tree = jinja.parse(source)
            self.is_one_expression = _is_one_expression(tree)
            self.reads = tuple(dict.fromkeys(find_reads(tree)))
            self.has_condition = any(map(tree.find, _CONDITIONS))
            self.static_errors = tuple(_bad_arguments(tree))
            assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
            self.own_names = assigned | {"loop", "null", *FUNCTIONS}
            self._require_literal_names(assigned)
            self._plain_path = self._find_plain_path(tree)
            self.is_plain_path = self._plain_path is not None
            secret_names = {"secrets", *assigned} if any(read.secret for read in self.reads) else set()
            self._compiled = jinja.from_string(Rewriter(secret_names).visit(tree).set_lineno(1).set_environment(jinja))
            self._compiled.globals = {}  # in place of an empty ChainMap, which is slow to copy for each evaluation
        except TemplateSyntaxError as error:
            raise ValueError(error.message) from None
        except (RecursionError, SyntaxError):
            raise ValueError("it is nested too deeply") from None

    def _find_plain_path(self, tree: nodes.Template) -> list[Any] | None:
        """Most fields only pass a value on, and that needs neither Jinja nor a copy."""
        match tree.body:
            case [nodes.Output(nodes=[expression])]:
                root, keys = unchain(expression)
                path = [key.value for key in keys if isinstance(key, nodes.Const)]
                is_literal = len(path) == len(keys)
                if is_literal and isinstance(root, nodes.Name) and root.name not in (*self.own_names, "secrets"):
                    return [root.name, *path]
        return None

    def _require_literal_names(self, assigned: set[str]) -> None:
        for root, spelling in _NAMED_LITERALLY.items():
            keys = [read.path[1:2] or (None,) for read in self.reads if read.path[0] == root]
            if root in assigned or (None,) in keys:
                raise ValueError(f"{root} must be named literally, as in `{spelling}`")

    def pieces(self, names: Mapping[str, Json]) -> list[Piece]:
        if self._plain_path:
            with contextlib.suppress(LookupError):  # the full evaluation below reports what is missing or null
                value = dig(names[self._plain_path[0]], self._plain_path[1:])
                if value is not None and not isinstance(value, NoOutput):
                    return [Piece(value, False, False)]
        state = Evaluation(self.source, names.get(READER))
        token = evaluation.set(state)
        try:
            # `render` would copy the names twice, and join an output that a rewritten template does not produce.
            context = self._compiled.new_context(cast(dict[str, Json], names), shared=True)
            for _ in self._compiled.root_render_func(context):
                pass
        except UndefinedValueError as error:
            raise self._undefined(str(error), names) from error
        except Exception as error:
            raise StepError(Code.EXPRESSION_ERROR, f"{quoted(self.source)} failed: {error}") from None
        finally:
            evaluation.reset(token)
        return state.pieces

    def combine(self, pieces: list[Piece]) -> Json:
        """Exactly one expression keeps its type. Anything else is text."""
        return pieces[0].value if self.is_one_expression else "".join([piece.text() for piece in pieces])

    def evaluate(self, names: Mapping[str, Json]) -> Json:
        return self.combine(self.pieces(names))

    def _undefined(self, path: str, names: Mapping[str, Json]) -> StepError:
        if not path.startswith("secrets."):
            message = f"`{path}` is undefined in {quoted(self.source)}"
            return StepError(Code.EXPRESSION_ERROR, message, _advice_on_output(path, names), is_missing_value=True)
        name = path.removeprefix("secrets.")
        hint = f"Store it with `surefoot secrets set {name}`, or give the worker SUREFOOT_SECRET_{name}."
        return StepError(Code.CREDENTIAL_ERROR, f"The secret {name} is not set", hint)


def _advice_on_output(path: str, names: Mapping[str, Json]) -> str:
    for step, known in names.get("steps", {}).items():
        if isinstance(known.get("output"), NoOutput) and path.startswith(f"steps.{step}.output"):
            return f"The step {step} gave no output. Guard the read with `| default(…)` or `is defined`."
    return ""


def _bad_arguments(tree: nodes.Template) -> Iterator[str]:
    """Yields an error for each literal argument that would fail its filter whatever the data."""
    for call in tree.find_all(nodes.Filter):
        readers = _ARGUMENT_READERS.get(call.name, {})
        by_name = {str(keyword.key): keyword.value for keyword in call.kwargs}
        for name, argument in (dict(zip(readers, call.args, strict=False)) | by_name).items():
            if name in readers and isinstance(argument, nodes.Const):
                try:
                    readers[name](str(argument.value))
                except ValueError as error:
                    yield str(error)


def _is_one_expression(tree: nodes.Template) -> bool:
    """The line break that ends a YAML block scalar does not count as text."""
    match tree.body:
        case [nodes.Output(nodes=[expression] | [expression, nodes.TemplateData(data="\n")])]:
            return not isinstance(expression, nodes.TemplateData)
    return False


compile_template: Callable[[str], Template] = functools.lru_cache(maxsize=8192)(Template)


def has_expression(value: Json) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def render(field: Json, evaluate: Callable[[Template], Json]) -> Json:
    """Evaluates the expressions in a structure, including keys. Their results are never evaluated again."""
    if isinstance(field, dict):
        return {field_text(key, render(key, evaluate)): render(inner, evaluate) for key, inner in field.items()}
    if isinstance(field, list):
        return [render(inner, evaluate) for inner in field]
    return evaluate(compile_template(field)) if has_expression(field) else field
