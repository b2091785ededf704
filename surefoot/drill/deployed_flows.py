"""A drill has no deployed flows. Files stand in for those that `flow` steps name."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from sqlalchemy import Connection

from surefoot.flow.child_flows import descendants
from surefoot.flow.document import Document, read_document
from surefoot.flow.loading import LoadedFlow
from surefoot.store import connections, deployments, flows
from surefoot.store.deployments import Deployment

MISSING_ADVICE = "A drill has only files: name this flow's under `flows` in the fixtures file"


class StandIns(Mapping[str, Document]):
    """The file that the fixtures name, or else `NAME.yaml` beside the flow."""

    def __init__(self, named: Mapping[str, str], folder: Path | None) -> None:
        self._files = {file.stem: file for file in folder.glob("*.yaml")} if folder else {}
        self._files |= {name: Path(file) for name, file in named.items()}

    def __getitem__(self, name: str) -> Document:
        return read_document(self._files[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def deploy_children(connection: Connection, loaded: LoadedFlow, task_queue: str) -> None:
    """Stores what the children of a drilled run are looked up in."""
    connections.save(connection, loaded.shared_connections)
    steps = (
        (one.flow_steps[step], child) for one in (loaded, *descendants(loaded)) for step, child in one.children.items()
    )
    for name, child in {step.flow: child for step, child in steps if not step.names_file}.items():
        digest, flow = flows.save_newest(connection, name, child.document.data).definition, child.flow
        deployment = Deployment(name, 1, digest, task_queue, None, flow.timeout, 0, [], b"{}", time.time(), None)
        deployments.add(connection, deployment, None)
