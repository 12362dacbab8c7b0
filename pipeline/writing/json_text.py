"""JSON that is safe to print."""

import re
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from ...models.recommendations.baskets import Recommendation

# What JSON lets through raw and a terminal would obey: DEL, C1 controls, and marks of direction.
_UNSAFE = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]")
_encoder = msgspec.json.Encoder()


def json_bytes(value: object) -> bytes:
    """Strict JSON: NaN and infinity become null."""
    return _escaped(_encoder.encode(value))


def json_lines(values: list[object]) -> bytes:
    return _escaped(_encoder.encode_lines(values))


def recommendation_json(recommendation: "Recommendation") -> dict[str, object]:
    item, score, rule = recommendation.item, recommendation.score, recommendation.rule
    return {"item": item, "score": score, "rule": rule._asdict()}


def _escaped(text: bytes) -> bytes:
    if text.isascii() and b"\x7f" not in text:
        return text
    return _UNSAFE.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), text)
