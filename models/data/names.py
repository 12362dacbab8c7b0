"""The one spelling of the name of an item, a group or an id."""

import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import is_normalized, normalize

_WHOLE_FLOAT = re.compile(r"(?:^|=)-?(?:0|[1-9][0-9]*)\.0$")


def normal_name(text: str) -> str:
    """Trimmed, in Unicode's composed form (NFC), and with `7.0` and `x=7.0` as `7` and `x=7`."""
    text = normalize("NFC", str.strip(text))
    return text[:-2] if text.endswith(".0") and _WHOLE_FLOAT.search(text) else text


def normal_names(texts: Iterable[str]) -> list[str]:
    """The same for many, and quick where trimming is all that they need."""
    names = list(map(str.strip, texts))
    together = "\n".join(names) + "\n"
    plain = ".0\n" not in together and is_normalized("NFC", together)
    return names if plain else list(map(normal_name, names))


@lru_cache(maxsize=2**14)
def folded(name: str) -> str:
    """A field's name, without what does not matter in it."""
    return " ".join(normal_name(name).split()).casefold()


def field_of(name: str) -> str:
    """Empty for a plain item."""
    field, equals, _ = name.partition("=")
    return equals and field
