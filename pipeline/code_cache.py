"""A word to the user when numba has nowhere to keep its code. This imports no numba."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..models.errors import SettingsError


@contextmanager
def needing_a_cache() -> Iterator[None]:
    """For a block that may import kernels, which is when numba looks for a folder."""
    try:
        yield
    except RuntimeError as error:
        if "no locator available" not in str(error):  # It has no class of its own.
            raise
        raise SettingsError(
            "There is nowhere to keep compiled code: neither the install nor ~/.cache can be "
            "written. Set NUMBA_CACHE_DIR to a folder that can"
        ) from None
