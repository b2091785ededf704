"""What `surefoot check` finds in a flow."""

from collections.abc import Iterable
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from surefoot.client.connection_states import ConnectionTest, SecretTest
from surefoot.client.context import Service
from surefoot.client.flows import Flows
from surefoot.exceptions import FlowError
from surefoot.flow.checks import describe
from surefoot.flow.loading import FlowSource
from surefoot.flow.values import Json


class Review(Struct, frozen=True, kw_only=True, omit_defaults=True):
    valid: bool
    passed: bool
    """It is valid and no test has failed. With `strict`, it also has no warning."""
    errors: list[str]
    flow: str | None = None
    steps: dict[str, Json] | None = None
    warnings: list[str] | None = None
    secrets: list[SecretTest] | None = None
    connections: list[ConnectionTest] | None = None

    @classmethod
    def refusing(cls, error: FlowError) -> Self:
        return cls(valid=False, passed=False, errors=list(map(str, error.problems)))


class Reviews(Service):
    async def review(
        self, flow: FlowSource, beside: Iterable[FlowSource], *, strict: bool, connections: bool
    ) -> Review:
        try:
            loaded = await self._context.load(flow, beside=beside)
        except FlowError as error:
            return Review.refusing(error)
        described = describe(loaded)
        described["warnings"] += map(str, await Flows(self._context).unknown_sources(loaded))
        review = Review(valid=True, passed=not (strict and described["warnings"]), errors=[], **described)
        if not connections:
            return review
        from surefoot.client.connection_tests import try_all  # imports Temporal's SDK, which is slow

        secrets, tested = await try_all(self._context, loaded)
        found = {one.status for one in secrets} | {one.status for one in tested}
        is_ready = found <= ({"ok"} if strict else {"ok", "warning"})
        return replace(review, passed=review.passed and is_ready, secrets=secrets, connections=tested)
