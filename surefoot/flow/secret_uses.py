"""Finds the secrets that a flow reads."""

from surefoot.flow.expressions import compile_template
from surefoot.flow.fields import expressions_in
from surefoot.flow.loading import LoadedFlow


def secrets_read(loaded: LoadedFlow) -> dict[str, bool]:
    """Says of each, in its steps, connections and trigger, whether it is required. One with a `default` is not."""
    flow, vertices = loaded.flow, loaded.graph.vertices.values()
    enabled = (one for one in vertices if not any(link.step.disabled for link in (*one.containers, one)))
    reads = [reference.read for vertex in enabled for reference in vertex.references]
    own = [one.model_dump(by_alias=True, exclude_unset=True) for one in flow.connections.values()]
    webhook = flow.trigger and flow.trigger.webhook
    texts = expressions_in([own, loaded.shared_connections, webhook and webhook.credential])
    reads += (read for _, text in texts for read in compile_template(text).reads)
    required = {read.secret for read in reads if not read.guarded}
    return {name: name in required for name in sorted({read.secret for read in reads if read.secret})}
