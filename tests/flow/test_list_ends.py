import pytest

from surefoot.flow.list_ends import doubt_about_end
from surefoot.flow.steps.paginate import Paginate

ROWS = {"data": [{"id": 1, "next": 2, "has_more": True}]}


def by(token, **more):
    return Paginate(items="data", next_token=token, param="after", **more)


@pytest.mark.parametrize(
    ("body", "paginate", "number", "named"),
    [
        (ROWS | {"next": "b"}, by("nxt"), 1, "`next`"),
        (ROWS | {"meta": {"nextCursor": "b"}}, by("next_cursor"), 1, "`meta.nextCursor`"),
        (ROWS | {"paging": {"next": {"after": "b"}}}, by("paging.after"), 1, "`paging.next`"),
        (ROWS | {"cursor": "b"}, by("cursr"), 1, "`cursor`"),
        (ROWS | {"@odata.nextLink": "https://a.example"}, None, 1, "Add `paginate`"),
        (ROWS | {"next": "b"}, Paginate(link_header=True), 1, "no next link"),
        (ROWS | {"has_more": True, "next": None}, by("next"), 3, "`has_more`"),
        (ROWS | {"done": False}, None, 1, "`done`"),
        ({"data": [], "error": "timed out"}, by("next"), 2, "`error`"),
        ({"data": None, "errors": [{}]}, Paginate(page_param="page"), 2, "`errors`"),
        ({"data": [], "ok": False}, None, 1, "`ok`"),
        ({}, by("next"), 2, "nothing at `data`"),
    ],
)
def test_a_doubtful_end_is_named(body, paginate, number, named):
    assert named in doubt_about_end(body, paginate, number)


@pytest.mark.parametrize(
    ("body", "paginate", "number"),
    [
        (ROWS, by("next"), 1),
        (ROWS["data"], None, 1),
        (ROWS | {"next": None, "next_page": 2}, by("next"), 1),
        (ROWS | {"next_page": 3}, by("next"), 2),
        (ROWS | {"nextSyncToken": "s"}, by("nextPageToken"), 1),
        (ROWS | {"prev_cursor": "a"}, by("next_cursor"), 1),
        (ROWS | {"links": {"self": {"href": "/a"}}}, by("links.next.href"), 1),
        (ROWS | {"has_more": False, "next_offset": 1}, None, 1),
        (ROWS | {"errors": [], "error": None, "ok": True}, None, 1),
        (ROWS | {"has_more": True}, by("{{ response.body.next | default(none) }}"), 1),
        ({}, by("next", missing_items="empty"), 2),
    ],
)
def test_a_true_end_is_not_doubted(body, paginate, number):
    assert doubt_about_end(body, paginate, number) is None
