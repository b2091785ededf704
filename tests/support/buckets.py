"""moto's S3 server on loopback, with faults on request. Each `Bucket` is a new bucket on the one server."""

import contextlib
import functools
import json
import logging
import socket
import threading
import uuid
from collections import Counter

ACCESS_KEY, SECRET_KEY = "the-access-key", "the-secret-key-7"
_buckets = {}


class Bucket:
    """`faults` says how many more times each of these happens:

    - `mute_rename`: a copy or a PUT is made, and the connection is dropped in place of the reply
    - `lose_rename`: the connection is dropped before it is made
    - `lose_delete`: the connection is dropped before a DELETE is made
    - `collect`: a reader takes an object away as soon as it is there
    - `busy`: a request is answered with a 503
    """

    kind = "s3"

    def __init__(self):
        from moto.s3.models import s3_backends

        self.name, self.port, self.faults = f"b-{uuid.uuid4().hex}", _port(), Counter()
        self.requests, self.renamed = [], []
        self._store = s3_backends["123456789012"]["aws"]
        self._store.create_bucket(self.name, "us-east-1")
        _buckets[self.name] = self

    def connection(self, **keys):
        own = {"type": "s3", "bucket": self.name, "endpoint_url": f"http://127.0.0.1:{self.port}"}
        own |= {"access_key": ACCESS_KEY, "secret_key": SECRET_KEY}
        return json.dumps({key: value for key, value in (own | keys).items() if value is not None})

    def put(self, path, content):
        self._store.put_object(self.name, path, content)

    def files(self):
        return {name: self._store.get_object(self.name, name).value for name in self._store.get_bucket(self.name).keys}

    def strikes(self, fault):
        is_due = self.faults[fault] > 0
        self.faults[fault] -= is_due
        return is_due

    def answer(self, app, environ, start):
        method, key = environ["REQUEST_METHOD"], environ["PATH_INFO"].split("/", 2)[-1]
        self.requests.append(method)
        if self.strikes("busy"):
            start("503 Slow Down", [])
            return [b"<Error><Code>SlowDown</Code></Error>"]
        if not self.strikes({"PUT": "lose_rename", "DELETE": "lose_delete"}.get(method)):
            reply = app(environ, start)
            if method != "PUT":
                return reply
            self.renamed.append(key.rpartition("/")[2])
            if self.strikes("collect"):
                self._store.delete_object(self.name, key)
            if not self.strikes("mute_rename"):
                return reply
        with contextlib.suppress(OSError):
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        raise ConnectionError


@functools.cache
def _port():
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto = create_backend_app("s3")

    def app(environ, start):
        bucket = _buckets.get(environ["PATH_INFO"].split("/")[1])
        return bucket.answer(moto, environ, start) if bucket else moto(environ, start)

    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port
