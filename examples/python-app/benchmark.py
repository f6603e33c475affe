"""What mirroring adds to a cached read, on the calling thread. It needs redis-server on the PATH.

The baseline is this app's bare Redis client, and redis-py as well where that is installed.
"""

from __future__ import annotations

import importlib
import importlib.util
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import shadowd_mirror

import cache
import resp
import users

ROUNDS, READS = 31, 2000
UID = "Zx9QpL2mN8vB4cX7kJ1hG5fD3sA6"
PREFS = users.PROJECTIONS["user_transcription_prefs"]
VALUE = PREFS.value({"language": "en", "transcription_preferences": {"vocabulary": ["omi", "shadowd"]}})


class AcceptAll(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(202)
        self.send_header("Content-Length", "0")
        self.end_headers()


@contextmanager
def redis_server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with tempfile.TemporaryDirectory() as empty:
        server = subprocess.Popen(command, cwd=empty, stdout=subprocess.PIPE, text=True)
        try:
            if not any("Ready to accept" in line for line in server.stdout or ()):
                sys.exit("redis-server didn't start")
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            server.terminate()
            server.wait()


def microseconds_a_read(get_or_fetch: Callable[..., object]) -> float:
    began = time.perf_counter()
    for _ in range(READS):
        get_or_fetch(PREFS.policy, UID, lambda: VALUE)
    return (time.perf_counter() - began) / READS * 1e6


def main() -> None:
    os.environ["FIRESTORE_CACHE_USER_TRANSCRIPTION_PREFS_ENABLED"] = "true"
    daemon = HTTPServer(("127.0.0.1", 0), AcceptAll)
    multiprocessing.get_context("fork").Process(target=daemon.serve_forever, daemon=True).start()
    mirror = shadowd_mirror.Mirror(f"http://127.0.0.1:{daemon.server_port}")
    plain_read, plain_counter = cache.get_or_fetch, cache.record_request
    mirror.install(cache, counter="record_request")
    mirrored_counter = cache.record_request

    with redis_server() as url:
        clients = {"bare client": resp.Redis(url)}
        if importlib.util.find_spec("redis"):
            clients["redis-py"] = importlib.import_module("redis").from_url(url)
        for name, cache.redis in clients.items():
            plain, added = [], []
            for _ in range(ROUNDS):
                cache.record_request = plain_counter
                plain.append(microseconds_a_read(plain_read))
                cache.record_request = mirrored_counter
                added.append(microseconds_a_read(cache.get_or_fetch) - plain[-1])
                mirror.flush()
            read, cost = statistics.median(plain), statistics.median(added)
            print(
                f"{name}: a cached read takes {read:.1f} µs; mirroring adds {cost:.1f} µs, {cost / read:.0%}"
            )
    mirror.close()
    if mirror.stats().sent != len(clients) * ROUNDS * READS:
        sys.exit(f"Not every read was sent, and dropping one is cheaper: {mirror.stats()}")


if __name__ == "__main__":
    main()
