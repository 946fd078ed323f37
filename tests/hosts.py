"""A loopback server for one file, with the bad habits of real hosts."""

import math
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@dataclass
class Host:
    content: bytes
    ranges: bool = True
    speed: float = math.inf  # bytes a second
    breaks_after: int | None = None  # bytes of each answer
    answers: float = math.inf  # after so many, it is down
    refuses: str | None = None  # the start of a User-Agent
    headers: dict = field(default_factory=dict)
    starts: list = field(default_factory=list)  # the first byte that each request asked for
    url: str = ""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host = self.server.host
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        host.starts.append(start)
        start *= host.ranges
        if len(host.starts) > host.answers:
            self.send_error(503)
        elif host.refuses and self.headers["User-Agent"].lower().startswith(host.refuses):
            self.send_error(403)
        elif start >= len(host.content):
            self.send_error(416)
        else:
            with suppress(ConnectionError):
                self._send(host, start)

    def _send(self, host, start):
        size = len(host.content)
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        for name, value in {"Content-Length": size - start, **host.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        body = host.content[start:][: host.breaks_after]
        piece = math.ceil(min(size, host.speed / 50))
        for at in range(0, len(body), piece):
            self.wfile.write(body[at : at + piece])
            if self.server.closing.wait(piece / host.speed):
                return


@contextmanager
def serving(host):
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("no_proxy", "127.0.0.1")
        server.host, server.closing = host, threading.Event()
        host.url = f"http://127.0.0.1:{server.server_port}/cifar.tar.gz"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield host
        finally:
            server.closing.set()
            server.shutdown()
