"""Checks the keys that say where a bucket is."""

import contextlib
import re
from typing import NamedTuple
from urllib.parse import urlsplit


class Endpoint(NamedTuple):
    url: str
    host: str
    port: int
    region: str


def require_bucket(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,254}", text):
        raise ValueError(f"`{text}` is not a bucket. Write its name alone, with no scheme or path")
    return text


def require_region(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?", text):
        raise ValueError(f"`{text}` is not a region, such as eu-central-1")
    return text


def require_endpoint(text: str) -> tuple[str, int]:
    """Returns its host and port."""
    with contextlib.suppress(ValueError):
        url = urlsplit(text)
        if re.fullmatch(r"https?://([A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\])(:\d+)?(/[\w./-]*)?", text) and url.hostname:
            return url.hostname, url.port or (443 if url.scheme == "https" else 80)
    raise ValueError("`endpoint_url` must be a URL such as https://s3.example.com, with no login or query")


def endpoint_of(bucket: str, url: str, region: str) -> Endpoint:
    require_bucket(bucket)
    region = require_region(region or "us-east-1")
    url = url or f"https://s3.{region}.amazonaws.com"
    return Endpoint(url, *require_endpoint(url), region)
