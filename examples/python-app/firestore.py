"""Documents on a Firestore emulator, by REST. Every failure is an OSError."""

from __future__ import annotations

import json
import math
import os
from datetime import datetime
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

TIMEOUT_SECONDS = 30
HOST = os.getenv("FIRESTORE_EMULATOR_HOST", "")
DOCUMENTS = f"projects/{os.getenv('GOOGLE_CLOUD_PROJECT', 'my-project')}/databases/(default)/documents"

_without_proxies = build_opener(ProxyHandler({}))


def get(path: str, fields: list[str]) -> dict[str, Any]:
    """The named fields of a document, and nothing if it is missing."""
    (reply,) = _call("batchGet", {"documents": [f"{DOCUMENTS}/{path}"], "mask": {"fieldPaths": fields}})
    return _decode_fields(reply.get("found", {}))


def update(path: str, changes: dict[str, Any]) -> str:
    """Set fields by dotted path, creating the document if need be. Returns the commit time."""
    nested: dict[str, Any] = {}
    for dotted, value in changes.items():
        *parents, name = dotted.split(".")
        fields = nested
        for parent in parents:
            fields = fields.setdefault(parent, {})
        fields[name] = value
    document = {"name": f"{DOCUMENTS}/{path}", **_encode(nested)["mapValue"]}
    return _commit({"update": document, "updateMask": {"fieldPaths": list(changes)}})


def delete(path: str) -> str:
    return _commit({"delete": f"{DOCUMENTS}/{path}"})


def _commit(write: dict[str, Any]) -> str:
    return str(_call("commit", {"writes": [write]})["commitTime"])


def _call(method: str, body: dict[str, Any]) -> Any:
    headers = {"Authorization": "Bearer owner", "Content-Type": "application/json"}
    request = Request(f"http://{HOST}/v1/{DOCUMENTS}:{method}", json.dumps(body).encode(), headers)
    with _without_proxies.open(request, timeout=TIMEOUT_SECONDS) as response:
        return json.load(response)


def _encode(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {"mapValue": {"fields": {name: _encode(field) for name, field in value.items()}}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [_encode(element) for element in value]}}
    if isinstance(value, datetime):
        return {"timestampValue": value.isoformat()}
    if isinstance(value, float):
        return {"doubleValue": value if math.isfinite(value) else json.dumps(value)}
    kinds = {type(None): "nullValue", bool: "booleanValue", int: "integerValue", str: "stringValue"}
    return {kinds[type(value)]: value}


def _decode_fields(holder: dict[str, Any]) -> dict[str, Any]:
    return {name: _decode(value) for name, value in holder.get("fields", {}).items()}


def _decode(value: dict[str, Any]) -> Any:
    ((kind, content),) = value.items()
    if kind == "mapValue":
        return _decode_fields(content)
    if kind == "arrayValue":
        return [_decode(element) for element in content.get("values", [])]
    if kind == "timestampValue":
        return datetime.fromisoformat(content.replace("Z", "+00:00"))
    if kind == "nullValue":
        return None
    return {"integerValue": int, "doubleValue": float, "booleanValue": bool, "stringValue": str}[kind](
        content
    )
