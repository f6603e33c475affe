"""The app's HTTP API, on loopback. README.md lists the routes."""

from __future__ import annotations

from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import cache
import faults
import users


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, port: int, mirror_stats: Callable[[], object]) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.mirror_stats = mirror_stats
        self.holds = faults.Holds()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def respond(self) -> None:
        try:
            status, reply = self.route(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError as error:
            status, reply = 400, {"error": str(error)}
        except OSError as error:
            status, reply = 502, {"error": f"Firestore: {error}"}
        body = cache.dumps(reply).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PATCH = do_DELETE = respond

    def route(self, body: bytes) -> tuple[int, object]:
        url = urlsplit(self.path)
        resource, *names = map(unquote, url.path.strip("/").split("/"))
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        if query.keys() - {"hold", "forget", "redis"} or query.get("redis", "down") != "down":
            raise ValueError("the faults are hold=NAME, forget=NAMESPACE,... or forget=all, and redis=down")
        if any("/" in name for name in names):
            raise ValueError("an id can't hold a slash")
        faults.redis_is_down.set("redis" in query)
        route = self.command, resource, len(names)
        if route == ("GET", "users", 2):
            return 200, {"value": self.read(names[0], names[1], query.get("hold"))}
        if route in (("PATCH", "users", 1), ("DELETE", "users", 1)):
            changes = _changes(body) if self.command == "PATCH" else None
            return 200, {"commit_time": users.write(names[0], changes, _forgotten(query.get("forget")))}
        if route in (("GET", "holds", 1), ("DELETE", "holds", 1)):
            holds = self.server.holds
            held = holds.await_held(names[0]) if self.command == "GET" else holds.release(names[0])
            return (200, {}) if held else (404, {"error": "no fetch is held under that name"})
        if route == ("GET", "stats", 0):
            return 200, {"cache": _cache_counts(), "mirror": self.server.mirror_stats()}
        return 404, {"error": "no such route"}

    def read(self, uid: str, namespace: str, hold: str | None) -> object:
        def after_fetch() -> None:
            if hold:
                self.server.holds.hold(hold)

        return users.read(uid, users.PROJECTIONS[_known(namespace)], after_fetch)

    def log_request(self, *_: object) -> None:
        """Paths hold user ids."""


def _known(namespace: str) -> str:
    if namespace not in users.PROJECTIONS:
        raise ValueError(f"the namespaces are {', '.join(users.PROJECTIONS)}")
    return namespace


def _forgotten(forget: str | None) -> list[str]:
    if forget is None:
        return []
    return list(users.PROJECTIONS) if forget == "all" else [_known(name) for name in forget.split(",")]


def _changes(body: bytes) -> dict[str, Any]:
    changes = cache.loads(body)
    if not isinstance(changes, dict) or not changes:
        raise ValueError('the body must be an object of fields by dotted path, such as {"language": "fr"}')
    if any(inner.startswith(outer + ".") for inner in changes for outer in changes):
        raise ValueError("one field's path is inside another's")
    return changes


def _cache_counts() -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {namespace: {} for namespace in users.PROJECTIONS}
    for (namespace, result), count in cache.requests_total.copy().items():
        counts[namespace][result] = count
    return counts
