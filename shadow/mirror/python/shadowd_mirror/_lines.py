"""Events as lines of POST /v1/events. They are ASCII, so a line's length is its size."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from json.encoder import encode_basestring_ascii as quote

MAX_LINE_BYTES = 2 << 20


def _tag(value: object) -> dict[str, str]:
    if isinstance(value, datetime):
        return {"__firestore_cache_type__": "datetime", "iso": value.isoformat()}
    raise TypeError("the cache has no encoding for this type")


def _value_encoder() -> Callable[[object, int], Iterable[str]]:
    """Encode as the cache does, separators included, so that payload sizes are true."""
    try:
        # json.dumps builds this anew for each value, which doubles its cost. A cycle is a RecursionError.
        make: Callable[..., Callable[[object, int], Iterable[str]]] = vars(json.encoder)["c_make_encoder"]
        return make(None, _tag, quote, None, ": ", ", ", False, False, True)
    except (KeyError, TypeError):  # it is CPython's, and undocumented
        return lambda value, _: json.dumps(value, default=_tag)


_encode = _value_encoder()


def read_line(
    namespace: str,
    entity_id: str,
    value: object,
    result: str,
    at: float,
    took: float,
    traceparent: str | None,
) -> str:
    """Encoding the value here is what copies it."""
    trace = f',"traceparent":{quote(traceparent)}' if traceparent else ""
    return (
        f'{{"op":"read","namespace":{quote(namespace)},"id":{quote(entity_id)},"at":{at:.6f},'
        f'"took":{took if took > 0 else 0:.6f},"result":{quote(result)}{trace},'
        f'"value":{"".join(_encode(value, 0))}}}\n'
    )


def invalidation_line(namespace: str, entity_id: str, result: str, at: float) -> str:
    event = {"op": "invalidate", "namespace": namespace, "id": entity_id, "at": at, "result": result}
    return json.dumps(event) + "\n"
