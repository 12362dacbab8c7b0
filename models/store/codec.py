"""MessagePack, in which an array is an extension."""

from functools import cache
from typing import Any

import msgspec
import numpy as np

_ARRAY_TYPES = ("<i4", "<i8", "<f8")  # By extension code.


def encode_with_arrays(value: object) -> bytes:
    return msgspec.msgpack.encode(
        value, enc_hook=lambda it: msgspec.msgpack.Ext(_ARRAY_TYPES.index(it.dtype.str), it.data)
    )


@cache
def decoder_of(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(
        kind,
        ext_hook=lambda code, data: np.frombuffer(data, _ARRAY_TYPES[code]).copy(),
        dec_hook=lambda _, array: array,
    )
