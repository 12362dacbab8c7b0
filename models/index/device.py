"""Where the window miner counts: the choice between CPU and GPU, which never changes a result."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from ...gpu_kernels.arrays import Int64s, Words
from ...gpu_kernels.bitmap import Bitmap, Extensions
from ...gpu_kernels.cpu.columns import BitmapColumns, HostColumns
from ...gpu_kernels.genetic.host import search_on_host
from ...gpu_kernels.genetic.state import EvolvedItemsets, Plan
from ..errors import EbbmineError, SettingsError

# Estimates, which `benchmarks/gpu.py` checks, of where a GPU repays its launches and transfers.
LARGE_WINDOW = 2**14  # Words in a column: about a million transactions.
LARGE_SEARCH = 2**28  # Words to count, were each child of the first generations new.
TYPICAL_GENERATIONS = 40

logger = logging.getLogger(__name__)


class DeviceLostError(Exception):
    """The GPU failed, and columns that were on it are gone. New ones will be on the CPU."""


class Device:
    """Imports CUDA only once there is work that is worth it."""

    def __init__(self, choice: Literal["auto", "cpu", "cuda"]) -> None:
        self._forced = choice == "cuda"
        self._on_gpu: bool | None = False if choice == "cpu" else None  # None: not yet looked for.
        if self._forced:
            self._look_for_gpu()

    def columns(self, bitmap: Bitmap) -> BitmapColumns:
        """Their methods may raise `DeviceLostError`."""
        if bitmap.weights is None and self._takes(bitmap.columns.shape[1] >= LARGE_WINDOW):
            with suppress(DeviceLostError):
                return _GuardedColumns(self, bitmap)
        return HostColumns(bitmap)

    def search(self, columns: Words, counts: Int64s, plan: Plan) -> EvolvedItemsets:
        children = plan.population * min(plan.generations, TYPICAL_GENERATIONS)
        if self._takes(children * columns.shape[1] >= LARGE_SEARCH):
            with suppress(DeviceLostError), self.guard():
                from ...gpu_kernels.cuda.search import search_on_device

                return search_on_device(columns, counts, plan)
        return search_on_host(columns, counts, plan)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Give the GPU up at its first failure. Drivers and compilers share no error class."""
        try:
            yield
        except Exception as error:
            if self._forced:
                message = f"the GPU failed ({_reason(error)}); device auto would go on without it"
                raise EbbmineError(message) from error
            logger.warning("The GPU failed (%s). Going on with the CPU.", _reason(error))
            self._on_gpu = False
            raise DeviceLostError from error

    def _takes(self, large: bool) -> bool:
        if large and self._on_gpu is None:
            self._look_for_gpu()
        return bool(self._on_gpu and (large or self._forced))

    def _look_for_gpu(self) -> None:
        try:
            from ...gpu_kernels.cuda.runtime import try_gpu

            name = try_gpu()
        except Exception as error:
            if self._forced:
                raise SettingsError(
                    f"device cuda: no working GPU ({_reason(error)}). "
                    "It needs an NVIDIA driver and ebbmine[cuda]; device auto needs neither."
                ) from error
            logger.info("Counting on the CPU: no working GPU (%s).", _reason(error))
            self._on_gpu = False
        else:
            logger.info(
                "Counting %s on the GPU, %s.", "all" if self._forced else "large jobs", name
            )
            self._on_gpu = True


class _GuardedColumns:
    def __init__(self, device: Device, bitmap: Bitmap) -> None:
        self._guard = device.guard
        with self._guard():
            from ...gpu_kernels.cuda.columns import DeviceColumns

            self._columns = DeviceColumns(bitmap)

    def write(self, first_item: int, words: Int64s, bits: Words) -> None:
        with self._guard():
            self._columns.write(first_item, words, bits)

    def read(self, words: Int64s, bits: Words, first_word: int) -> None:
        with self._guard():
            self._columns.read(words, bits, first_word)

    def count(self, extensions: Extensions, counts: Int64s) -> None:
        with self._guard():
            self._columns.count(extensions, counts)


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
