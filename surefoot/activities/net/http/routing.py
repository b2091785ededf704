"""Evaluates a connection's `tls` and `proxy`."""

import re

from surefoot.activities.net.address_guard import written_hosts
from surefoot.activities.net.caller import Caller
from surefoot.activities.net.http.escaping import url_text
from surefoot.activities.net.route import DIRECT, ClientCertificate, Route
from surefoot.flow.expressions import compile_template
from surefoot.flow.masking import url_credentials
from surefoot.flow.steps.connection import Connection
from surefoot.flow.steps.tls import Tls

_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.DOTALL)


def route_for(caller: Caller, connection: Connection | None) -> Route:
    if connection is None or (connection.tls is None and connection.proxy is None):
        return DIRECT
    tls, client = connection.http_tls or Tls(), None
    ca = None if tls.ca is None else caller.evaluate_text(tls.ca)
    if tls.certificate is not None:
        client = ClientCertificate(*map(caller.evaluate_text, (tls.certificate, tls.private_key, tls.passphrase)))
        caller.mask.learn(client.private_key)
    if connection.proxy is None:
        return Route(ca, client)
    proxy = url_text(caller.pieces(connection.proxy), allow_empty_segments=True).strip()
    for password in url_credentials(proxy, if_unsure=False):
        caller.mask.learn(password)
    return Route(ca, client, proxy, _is_written(connection.proxy, proxy, caller.trusted_hosts))


def _is_written(field: str, url: str, trusted_hosts: set[str]) -> bool:
    """Whether the flow's author chose the proxy's host. Its login may come from data all the same."""
    if all(read.secret for read in compile_template(field).reads):
        return True
    hosts = written_hosts([url], {})
    return bool(hosts) and hosts <= trusted_hosts | written_hosts([_EXPRESSION.sub("_", field)], {})
