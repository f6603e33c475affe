"""The thread that takes one process's batches to the daemon, one at a time."""

from __future__ import annotations

import json
import logging
import os
import random
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from ._forking import guard
from ._outbox import Batch, Outbox

_REQUEST_TIMEOUT = 5.0
_FIRST_BACKOFF = 0.1
_MAX_BACKOFF = 2.0
_MAX_REPLY_BYTES = 1 << 20

log = logging.getLogger("shadowd_mirror")


class Endpoint:
    def __init__(self, url: str, token: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("set SHADOWD_URL to the daemon's address, as http://HOST:PORT or https://HOST")
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token must be printable ASCII")
        self._connection_type = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._address = parts.hostname, parts.port or self._connection_type.default_port
        self.path = parts.path.rstrip("/") + "/v1/events"
        self.headers = {"Content-Type": "application/x-ndjson"}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def connect(self) -> HTTPConnection:
        with guard.connecting():
            connection = self._connection_type(*self._address, timeout=_REQUEST_TIMEOUT)
            connection.connect()
        return connection


class Sender:
    def __init__(
        self, endpoint: Endpoint, clock: Callable[[], float], describe: Callable[[], dict[str, Any]]
    ) -> None:
        self.pid = os.getpid()
        self.outbox = Outbox(clock)
        self._name = f"{socket.gethostname()}-{self.pid}-{os.urandom(6).hex()}"
        self._endpoint = endpoint
        self._clock = clock
        self._describe = describe
        self._connection: HTTPConnection | None = None
        self._abandoned = threading.Event()
        self._jitter = random.Random()  # not the shared one, which the app may have seeded
        self._warned: set[str] = set()
        try:
            threading.Thread(target=self._run, name="shadowd-mirror", daemon=True).start()
        except RuntimeError as error:
            log.warning("nothing will reach shadowd: %s", error)

    def close(self, timeout: float) -> bool:
        taken = self.outbox.drain(timeout, closing=True)
        self._abandoned.set()
        return taken

    def _run(self) -> None:
        while True:
            batch = self.outbox.cut()
            self._deliver(batch)
            if batch.closing:
                return self._disconnect()
            self.outbox.await_work()

    def _deliver(self, batch: Batch) -> None:
        backoff = _FIRST_BACKOFF
        while not self._abandoned.is_set():
            pause = self._jitter.uniform(backoff / 2, backoff)
            try:
                status, retry_after, body = self._post(batch)
            except Exception as error:  # whatever it was, this thread must outlive it
                self._disconnect()
                self._warn_once("shadowd is unreachable; retrying", repr(error))
            else:
                if status // 100 == 2:
                    return self.outbox.settle(batch, taken=True, rejected=self._rejected(body))
                if status < 500 and status not in (408, 429):
                    self._warn_once(f"shadowd refused a batch with status {status}", "check URL and token")
                    break
                pause = max(pause, min(retry_after, _MAX_BACKOFF))
            self.outbox.count_retry()
            self._abandoned.wait(pause)
            backoff = min(2 * backoff, _MAX_BACKOFF)
        self.outbox.settle(batch, taken=False)

    def _post(self, batch: Batch) -> tuple[int, float, bytes]:
        # Connecting comes first, so that a slow handshake isn't mistaken for a slow clock.
        connection = self._connection = self._connection or self._endpoint.connect()
        sender = {
            "op": "sender",
            "sender": self._name,
            "seq": batch.seq,
            "through": batch.through,
            "lost": batch.lost,
            "closing": batch.closing,
            **self._describe(),
            "sent_at": self._clock(),
        }
        body = "".join([json.dumps(sender), "\n", *batch.invalidations, *batch.reads]).encode()
        # A refusal can close the connection before the body is through, and still be there to read.
        with suppress(BrokenPipeError, ConnectionResetError):
            connection.request("POST", self._endpoint.path, body, self._endpoint.headers)
        with connection.getresponse() as response:
            reply = response.read(_MAX_REPLY_BYTES)
            if response.will_close or not response.isclosed():
                self._disconnect()
            retry_after = response.getheader("Retry-After", "")
            return response.status, float(retry_after) if retry_after.isdecimal() else 0, reply

    def _rejected(self, body: bytes) -> int:
        # The status decides. The body only adds detail, so it may be unreadable.
        with suppress(ValueError, LookupError, TypeError):
            reply = json.loads(body)
            if reply["rejected"]:
                self._warn_once("shadowd rejected an event", reply["errors"][0]["message"])
            return int(reply["rejected"])
        return 0

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _warn_once(self, trouble: str, detail: str) -> None:
        if trouble not in self._warned:
            self._warned.add(trouble)
            log.warning("%s: %s", trouble, detail)
