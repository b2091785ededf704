"""Checks that an optional dependency group, such as `surefoot[ftp]`, is installed."""

from importlib.util import find_spec

_MODULES = {
    "ftp": ("aioftp", "asyncssh"),
    "mysql": ("pymysql",),
    "otel": ("opentelemetry", "opentelemetry.sdk", "opentelemetry.exporter", "opentelemetry.exporter.otlp"),
    "s3": ("aiobotocore",),
    "solana": ("solders", "spl", "x402"),
}


def require_extra(extra: str) -> None:
    if not all(find_spec(module) for module in _MODULES[extra]):
        raise ValueError(f"this needs libraries that are not installed. Add them with: pip install 'surefoot[{extra}]'")
