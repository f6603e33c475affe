"""Just enough of a Redis client for the cache."""

from __future__ import annotations

import socket
from io import BufferedRWPair
from urllib.parse import urlsplit

TIMEOUT_SECONDS = 2


class Redis:
    """Every failure is an OSError."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._address = parts.hostname, parts.port or 6379
        self._database = parts.path.strip("/") or "0"
        self._idle: list[BufferedRWPair] = []

    def get(self, key: str) -> bytes | None:
        return self.command("GET", key)

    def set(self, key: str, value: str, ex: int) -> None:
        self.command("SET", key, value, "EX", str(ex))

    def delete(self, key: str) -> None:
        self.command("DEL", key)

    def command(self, *words: str) -> bytes | None:
        try:
            stream = self._idle.pop()
        except IndexError:
            stream = self._connect()
        reply = _exchange(stream, *words)
        self._idle.append(stream)
        return reply

    def _connect(self) -> BufferedRWPair:
        # The socket stays open for as long as its stream.
        with socket.create_connection(self._address, TIMEOUT_SECONDS) as connection:
            stream = connection.makefile("rwb")
        _exchange(stream, "SELECT", self._database)
        return stream


def _exchange(stream: BufferedRWPair, *words: str) -> bytes | None:
    encoded = [word.encode() for word in words]
    stream.write(b"*%d\r\n" % len(encoded) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in encoded))
    stream.flush()
    line = stream.readline()
    kind, rest = line[:1], line[1:-2]
    if kind == b"$":
        return None if rest == b"-1" else stream.read(int(rest) + 2)[:-2]
    if kind in (b"+", b":"):
        return rest
    raise OSError(f"Redis answered {line!r}")
