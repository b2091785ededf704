"""Jinja expressions over JSON data.

Jinja parses a field and supplies the usual filters. Its tree is then rewritten so that every lookup, operator and
loop goes through `runtime`, which knows only JSON and counts the work. No expression can reach a Python attribute.
"""

from surefoot.flow.expressions.references import Read
from surefoot.flow.expressions.runtime import Escaped, Piece, UndefinedValueError, dig
from surefoot.flow.expressions.template import Template, compile_template, has_expression, render

__all__ = [
    "Escaped",
    "Piece",
    "Read",
    "Template",
    "UndefinedValueError",
    "compile_template",
    "dig",
    "has_expression",
    "render",
]
