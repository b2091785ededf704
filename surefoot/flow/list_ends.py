"""Finds signs that a reply which seems to end a list does not. A wrong end would move a cursor past unread records."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from surefoot.flow.body_paths import find_in_body
from surefoot.flow.expressions import has_expression
from surefoot.flow.steps.paginate import Paginate
from surefoot.flow.values import Json

# These match names in lower case, without anything but their letters.
_SAYS_MORE = re.compile("has(more|next)(pages?|results|items)?|more(results|records|items(incollection)?)?|istruncated")
_SAYS_LAST = re.compile("done|islast(page)?|endofstream")
_NAMES_NEXT = re.compile(
    "(odata)?next(page|records)?(token|cursor|link|url|uri|offset|marker)?|(next)?continuation(token)?"
)
_DEPTH = 4  # as in data.shop.orders.pageInfo.hasNextPage
_LIKENESS = 0.8


def doubt_about_end(body: Json, paginate: Paginate | None = None, number: int = 1) -> str | None:
    """Why records may follow this reply, which leads to no next page. It names fields, and never their values."""
    page = f"Page {number}" if paginate else "The reply"
    if paginate and not body and number > 1 and _needs_its_list(paginate):
        return f"{page} was announced, and has nothing at `{paginate.items}`"
    if error := _error_in(body):
        return f"{page} reports an error in `{error}`, so it may not be the end of the list"
    token = paginate.next_token if paginate else None
    if paginate and (paginate.is_numbered or (token and has_expression(token))):  # an expression may stop on purpose
        return None
    fields = dict(_fields_of(body))
    flags = {path: more for path, value in fields.items() if (more := _says_more(path[-1], value)) is not None}
    signs = [path for path, more in flags.items() if more]
    if not flags and number == 1 and not (token and _has(body, token)):  # later, the way to the next page has worked
        signs = [path for path, value in fields.items() if value and _may_lead_on(path, token)]
    if not signs:
        return None
    sign = f"`{'.'.join(signs[0])}` shows that there is more"
    if paginate is None:
        return f"The reply's {sign}. Add `paginate`"
    return f"{page} has no {f'token at `{token}`' if token else 'next link'}, but its {sign}. Check `paginate`"


def _needs_its_list(paginate: Paginate) -> bool:
    return bool(paginate.items) and not paginate.is_numbered and paginate.missing_items == "error"


def _error_in(body: Json) -> str | None:
    if not isinstance(body, dict):
        return None
    named = [name for name in ("error", "errors") if body.get(name) and body[name] not in ("0", "false", "none")]
    return next(iter(named + [name for name in ("ok", "success") if body.get(name) is False]), None)


def _fields_of(value: Json, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Json]]:
    """Does not enter lists, where the records are."""
    if isinstance(value, dict) and len(above) <= _DEPTH:
        for name, inner in value.items():
            yield (*above, name), inner
            yield from _fields_of(inner, (*above, name))


def _says_more(name: str, value: Json) -> bool | None:
    if not isinstance(value, bool):
        return None
    return (
        value if _SAYS_MORE.fullmatch(_letters(name)) else not value if _SAYS_LAST.fullmatch(_letters(name)) else None
    )


def _may_lead_on(path: tuple[str, ...], token: str | None) -> bool:
    """Whether it has a usual name for the next page, or the name that `next_token` nearly has."""
    written = token.split(".") if token else []
    is_near = len(written) == len(path) and all(
        SequenceMatcher(None, _letters(one), _letters(other)).ratio() >= _LIKENESS
        for one, other in zip(written, path, strict=True)
    )
    return is_near or bool(_NAMES_NEXT.fullmatch(_letters(path[-1])))


def _has(body: Json, path: str) -> bool:
    try:
        find_in_body(body, path)
    except LookupError:
        return False
    return True


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())
