"""A mock daemon and a small cache to wrap."""

import json
import logging
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from shadowd_mirror import Mirror

DOWN, HANGING = "down", "hanging"
PATIENCE = 30
POLICY = SimpleNamespace(namespace="ns", ttl_seconds=60, version=3)

logging.getLogger("shadowd_mirror").addHandler(logging.NullHandler())


class Daemon(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.reply = 202, b""
        self.requests = []
        self.changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, status, reply=b""):
        with self.changed:
            self.status, self.reply = status, reply
            self.changed.notify_all()

    def await_requests(self, count, where=lambda request: True):
        def matching():
            return list(filter(where, self.requests))

        with self.changed:
            assert self.changed.wait_for(lambda: len(matching()) >= count, PATIENCE)
            return matching()

    def taken(self):
        return [request for request in self.requests if request.status == 202]

    def events(self):
        return [event for request in self.taken() for event in request.events]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        daemon = self.server
        sender, *events = map(json.loads, self.rfile.read(int(self.headers["Content-Length"])).splitlines())
        with daemon.changed:
            status, reply = daemon.status, daemon.reply
            daemon.requests.append(
                SimpleNamespace(
                    sender=sender, events=events, status=status, headers=self.headers, path=self.path
                )
            )
            daemon.changed.notify_all()
            daemon.changed.wait_for(lambda: daemon.status != HANGING)
        if status in (DOWN, HANGING):
            self.close_connection = True
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Cache:
    def __init__(self):
        self.enabled, self.broken = True, False
        self.entries, self.counted = {}, []

    def count(self, namespace, result):
        self.counted.append(result)

    def is_enabled(self, policy):
        return self.enabled

    def get_or_fetch(self, policy, entity_id, fetch_fn):
        if not self.enabled or self.broken:
            self.count(policy.namespace, "redis_error" if self.enabled else "disabled")
            return fetch_fn()
        self.count(policy.namespace, "hit" if entity_id in self.entries else "miss")
        if entity_id not in self.entries:
            self.entries[entity_id] = fetch_fn()
            self.count(policy.namespace, "set")
        return self.entries[entity_id]

    def invalidate(self, policy, entity_id):
        if self.enabled:
            self.entries.pop(entity_id, None)
            self.count(policy.namespace, result="invalidate_error" if self.broken else "invalidate")


class MirrorTest(unittest.TestCase):
    def setUp(self):
        self.daemon = Daemon()
        self.addCleanup(self.daemon.server_close)
        self.addCleanup(self.daemon.shutdown)

    def connect(self, **options):
        mirror = Mirror(self.daemon.url, **options)
        self.addCleanup(mirror.close)
        self.addCleanup(self.daemon.answer, 202)
        self.assertTrue(mirror.flush(PATIENCE))
        return mirror

    def sent(self, mirror, key):
        self.assertTrue(mirror.flush(PATIENCE))
        return [event[key] for event in sorted(self.daemon.events(), key=lambda event: event["at"])]


def hit(mirror, entity_id, value=None):
    mirror.read("ns", entity_id, value, result="hit", at=mirror.clock(), took=0)
