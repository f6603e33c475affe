"""Which entities are mirrored, and which read the cache. The Go client picks the same ones."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from zlib import crc32

_SAMPLE_SALT = 0x9E3779B9
_PERCENTAGE_SALT = 0x7F4A7C15


def in_sample(entity_id: str, rate: float) -> bool:
    """Whether the entity is in a sample of `rate`, from 0 to 1. A larger sample holds a smaller one."""
    return _position(entity_id, _SAMPLE_SALT) < rate


def in_percentage(entity_id: str, percent: float) -> bool:
    """Whether the entity is in a rollout to `percent`, from 0 to 100, whatever the sample."""
    return _position(entity_id, _PERCENTAGE_SALT) < percent / 100


def _position(entity_id: str, salt: int) -> float:
    # CRC-32 is cheap but linear, so MurmurHash3's finalizer spreads it.
    h = crc32(entity_id.encode("utf-8", "surrogatepass")) ^ salt
    h = (h ^ h >> 16) * 0x85EBCA6B & 0xFFFFFFFF
    h = (h ^ h >> 13) * 0xC2B2AE35 & 0xFFFFFFFF
    return (h ^ h >> 16) / 2**32


@dataclass(frozen=True)
class Rollout:
    """Who reads a namespace's cache once its flag is on: `entities`, and `percent` of the rest."""

    percent: float = 0
    entities: Collection[str] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.percent <= 100:
            raise ValueError(f"percent is {self.percent}; it must be from 0 to 100")
        if isinstance(self.entities, str):
            raise TypeError("entities must be a collection of ids, not one string")

    def __contains__(self, entity_id: str) -> bool:
        return entity_id in self.entities or in_percentage(entity_id, self.percent)
