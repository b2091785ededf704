"""The `url` of a database connection. No message here quotes it, since it may hold a password."""

import re
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import parse_qsl, unquote

from surefoot.flow.errors import suggest
from surefoot.flow.extras import require_extra


class Dialect(StrEnum):
    POSTGRESQL = "postgresql"
    MYSQL = "mysql"
    SQLITE = "sqlite"


_SCHEMES = {one.value: one for one in Dialect} | {"postgres": Dialect.POSTGRESQL, "mariadb": Dialect.MYSQL}
_PORTS = {Dialect.POSTGRESQL: 5432, Dialect.MYSQL: 3306}
# A driver has more options, some of which read the worker's files or run statements.
_OPTIONS = {
    Dialect.POSTGRESQL: (
        *("sslmode", "sslrootcert", "sslcert", "sslkey", "channel_binding", "host"),
        *("application_name", "connect_timeout", "options", "target_session_attrs"),
    ),
    Dialect.MYSQL: (
        *("ssl_ca", "ssl_cert", "ssl_key", "ssl_verify_cert", "ssl_verify_identity", "ssl_disabled"),
        *("unix_socket", "charset"),
    ),
    Dialect.SQLITE: ("mode",),
}
_SWITCHES = ("ssl_verify_cert", "ssl_verify_identity", "ssl_disabled")
_CHOICES = {"mode": ("ro", "rw", "rwc"), "charset": ("utf8mb4", "utf8")} | dict.fromkeys(_SWITCHES, ("true", "false"))
_SCHEME = re.compile(r"\s*(\w+)(?:\+\w+)?://")
_SERVER = re.compile(
    r"(?:(?P<user>[^:/?]*)(?::(?P<password>[^@]*))?@)?"
    r"(?:\[(?P<address>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]*))(?::(?P<port>[0-9]{1,5}))?"
    r"(?:/(?P<name>[^?@]*))?(?:\?(?P<options>[^@]*))?"
)
_FILE = re.compile(r"/(?P<name>[^?]+)(?:\?(?P<options>.*))?")


@dataclass(frozen=True, repr=False)
class DatabaseUrl:
    dialect: Dialect
    name: str  # of the database, or the path of its file
    options: tuple[tuple[str, str], ...] = ()
    host: str = ""  # or the path of a socket
    port: int = 0
    user: str = ""
    password: str = ""

    def __str__(self) -> str:
        """Without the login and the options."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.dialect}://{host}{f':{self.port}' if self.port else ''}/{self.name}"


def dialect_of(text: str) -> Dialect | None:
    scheme = _SCHEME.match(text)
    return _SCHEMES.get(scheme[1].lower()) if scheme else None


def parse_url(text: str) -> DatabaseUrl:
    """Raises ValueError. A driver's name in the scheme, as in `mysql+pymysql`, is ignored."""
    if (dialect := dialect_of(text)) is None:
        raise ValueError("a database's URL starts with postgresql://, mysql://, mariadb:// or sqlite:///")
    rest = text.strip().partition("://")[2]
    if "\0" in unquote(rest):
        raise ValueError("a database's URL cannot hold a NUL")
    if dialect is Dialect.SQLITE:
        return _file_url(rest)
    if dialect is Dialect.MYSQL:
        require_extra("mysql")
    if (parts := _SERVER.fullmatch(rest)) is None or not 0 < int(parts["port"] or 1) < 65_536:
        raise ValueError(f"the URL must look like {dialect}://user:password@host:port/name, with %40 for any other @")
    options = _options(dialect, parts["options"])
    socket = options.pop("host", "") or options.pop("unix_socket", "")
    if socket and not socket.startswith("/"):
        raise ValueError("in the URL's options, only the path of a socket can replace the host")
    if not (host := socket or (parts["address"] or parts["host"]).lower()):
        raise ValueError("the URL names no host")
    name, user, password = (unquote(parts[key] or "") for key in ("name", "user", "password"))
    return DatabaseUrl(dialect, name, (*options.items(),), host, int(parts["port"] or _PORTS[dialect]), user, password)


def _file_url(rest: str) -> DatabaseUrl:
    parts = _FILE.fullmatch(rest)
    if parts is None or (path := unquote(parts["name"])).lower().startswith(("file:", ":memory:")):
        raise ValueError("the URL must name a file by its path, as in sqlite:///shop.db or sqlite:////data/shop.db")
    return DatabaseUrl(Dialect.SQLITE, path, (*_options(Dialect.SQLITE, parts["options"]).items(),))


def _options(dialect: Dialect, query: str | None) -> dict[str, str]:
    options = dict(parse_qsl(query or "", keep_blank_values=True))
    for name, value in options.items():
        if name not in _OPTIONS[dialect]:
            raise ValueError(f"the URL cannot have the option `{name}`. {suggest('', _OPTIONS[dialect])}")
        if value not in _CHOICES.get(name, (value,)):
            raise ValueError(f"the URL's `{name}` cannot have that value. {suggest('', _CHOICES[name])}")
    return options
