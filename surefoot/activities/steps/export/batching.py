"""Groups a manifest's entries into sends. Creates, updates and deletes each fill batches of their own."""

from collections.abc import Iterator, Mapping

from surefoot.activities.steps import listing
from surefoot.activities.steps.export.context import ExportContext
from surefoot.activities.steps.export.planning import Prepared
from surefoot.activities.steps.export.send import ExportSend
from surefoot.flow.sync_rule import SyncAction
from surefoot.store.exports.manifests import ManifestEntry


class Batcher:
    """For one pass over the manifest."""

    def __init__(self, export: ExportContext, send_type: type[ExportSend]) -> None:
        self._export, self._send_type, self._size = export, send_type, export.step.batch or 1
        self._open: dict[SyncAction | None, list[ManifestEntry]] = {}  # None for those that need no request
        self._prepared: dict[int, Prepared] = {}
        self._seen: set[str] = set()
        self._has_removals = False

    def to_plan_ahead(self, entries: list[ManifestEntry]) -> list[ManifestEntry]:
        """An item that repeats a trace key is left out, as its plan depends on what becomes of the one before."""
        export = self._export
        if not export.step.remembers or export.step.collection:
            return entries if export.step.remembers else []
        first = []
        for entry in entries:
            if (identity := listing.traced(export.context, entry).identity) not in self._seen:
                self._seen.add(identity)
                first.append(entry)
        return first

    def add(self, entries: list[ManifestEntry], prepared: Mapping[int, Prepared]) -> Iterator[ExportSend]:
        self._prepared |= prepared
        for entry in entries:
            if self._export.step.remembers and entry.n not in prepared:
                yield from self.flush()
                yield self._send_type(self._export, [entry])
                continue
            if entry.is_removal and not self._has_removals:  # another record may have taken over its trace key
                self._has_removals = True
                yield from self.flush()
            kind = self._kind_of(entry)
            self._open.setdefault(kind, []).append(entry)
            if kind and len(self._open[kind]) == self._size:
                yield self._close(kind)
        if None in self._open:
            yield self._close(None)

    def flush(self) -> Iterator[ExportSend]:
        for kind in list(self._open):
            yield self._close(kind)

    def _kind_of(self, entry: ManifestEntry) -> SyncAction | None:
        if not self._export.step.remembers:
            return SyncAction.CREATE
        return entry.plan.action if entry.plan and entry.plan.action.is_request else None

    def _close(self, kind: SyncAction | None) -> ExportSend:
        entries = self._open.pop(kind)
        prepared = {entry.n: self._prepared.pop(entry.n) for entry in entries if entry.n in self._prepared}
        return self._send_type(self._export, entries).with_plans(prepared)
