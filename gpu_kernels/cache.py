"""Guards on numba's disk cache, without which it can hand back the wrong machine code."""

import re
import secrets
import sys
from functools import cache
from hashlib import sha256
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

_RELATIVE_IMPORT = re.compile(r"^from (\.[\w.]*) import", re.MULTILINE)


def guard_cache(dispatcher: Any) -> Any:
    index = dispatcher._cache._cache_file
    # Numba looks only at the kernel's own file, though helpers from others are compiled into it.
    index._source_stamp = _digest(dispatcher.py_func.__module__)
    # Only the version is compared before the argument types are loaded, which may be gone by now.
    index._version = index._version, index._source_stamp
    # Numba numbers its files, and lists one before writing it. Two workers that compile at once, or
    # one that is killed, could leave the list pointing at code for other types or an older source.
    index._data_name_pattern = f"{secrets.token_hex(4)}.{index._data_name_pattern}"
    return dispatcher


@cache
def _digest(name: str) -> str:
    """Of a module's source, and that of all the package's modules that it imports."""
    module = sys.modules[name]
    source = Path(module.__file__ or "").read_text("utf-8")
    imported = [resolve_name(each, module.__package__) for each in _RELATIVE_IMPORT.findall(source)]
    return sha256("".join([source, *map(_digest, imported)]).encode()).hexdigest()
