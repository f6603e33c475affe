"""Events as lines of POST /v1/events. They are ASCII, so a line's length is its size."""

from __future__ import annotations

from datetime import datetime
from json import JSONEncoder
from json.encoder import encode_basestring_ascii as quote

MAX_LINE_BYTES = 2 << 20


def _tag(value: object) -> dict[str, str]:
    if isinstance(value, datetime):
        return {"__firestore_cache_type__": "datetime", "iso": value.isoformat()}
    raise TypeError("the cache has no encoding for this type")


# Python's default separators, as the cache has them, keep payload sizes true.
_encode_value = JSONEncoder(default=_tag).encode


def event_line(op: str, namespace: str, entity_id: str, at: float, result: str, rest: str = "") -> str:
    line = (
        f'{{"op":"{op}","namespace":{quote(namespace)},"id":{quote(entity_id)},'
        f'"at":{at:.6f},"result":{quote(result)}{rest}}}\n'
    )
    if len(line) > MAX_LINE_BYTES:
        raise ValueError("the event is longer than the daemon takes")
    return line


def read_fields(took: float, value: object, traceparent: str | None) -> str:
    """The rest of a read's line. Encoding the value here is what copies it."""
    trace = f',"traceparent":{quote(traceparent)}' if traceparent else ""
    return f',"took":{took:.6f}{trace},"value":{_encode_value(value)}'
