"""Where the miners count: the choice between CPU and GPU, which never changes a result."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from ...gpu_kernels.arrays import Int64s, Words
from ...gpu_kernels.bitmap import Bitmap, Extensions
from ...gpu_kernels.cpu.columns import BitmapColumns, HostColumns
from ...gpu_kernels.genetic.host import WORK_OF_A_CHILD, search_on_host
from ...gpu_kernels.genetic.state import EvolvedItemsets, Plan
from ..errors import EbbmineError, SettingsError

# Work is in words that the CPU counts over. docs/gpu.md has the timings behind these.
START = 2**36  # Takes the CPU a second or two, as loading CUDA does.
LARGE_SEARCH = 2**28  # From here on the GPU repays its launches and transfers.
LARGE_COUNT = 2**23
SENT_WORD = 128  # Sending one takes as long as counting over so many.
WEIGHTED_WORD = 16
LEAST_WIDTH = 2**9  # Over fewer words, an itemset is sooner counted than sent.
TYPICAL_GENERATIONS = 40  # Few items are exhausted sooner.

logger = logging.getLogger(__name__)


class DeviceLostError(Exception):
    """The GPU failed, and what was on it is gone. The work is to be done on the CPU."""


class Device:
    """With `auto`, imports CUDA only once large jobs have taken the CPU as long as that does."""

    def __init__(self, choice: Literal["auto", "cpu", "cuda"]) -> None:
        self._forced = choice == "cuda"
        self._on_gpu: bool | None = False if choice == "cpu" else None  # None: not yet looked for.
        self._large_work = 0
        if self._forced:
            self._look_for_gpu()

    def columns(self, bitmap: Bitmap) -> BitmapColumns:
        """Of a weighted bitmap, the weights of written words may change until the next count."""
        if self._forced:
            return _GuardedColumns(self, bitmap)
        if self._on_gpu is False or _work_of_an_itemset(bitmap) < LEAST_WIDTH:
            return HostColumns(bitmap)
        return _MirroredColumns(self, bitmap)

    def search(self, columns: Words, counts: Int64s, plan: Plan) -> EvolvedItemsets:
        children = plan.population * min(plan.generations, plan.items, TYPICAL_GENERATIONS)
        work = children * (WORK_OF_A_CHILD + columns.shape[1])
        if self._forced or (work >= LARGE_SEARCH and self.takes(work)):
            with suppress(DeviceLostError), self.guard():
                from ...gpu_kernels.cuda.search import search_on_device

                return search_on_device(columns, counts, plan)
        return search_on_host(columns, counts, plan)

    def takes(self, work: int) -> bool:
        """Whether there is a GPU for a large job."""
        self._large_work += work
        if self._on_gpu is None and self._large_work >= START:
            self._look_for_gpu()
        return bool(self._on_gpu)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Give the GPU up at its first failure. Drivers and compilers share no error class."""
        try:
            yield
        except Exception as error:
            if self._forced:
                message = f"the GPU failed ({_reason(error)}); device auto would go on without it"
                raise EbbmineError(message) from error
            if self._on_gpu:
                logger.warning("The GPU failed (%s). Going on with the CPU.", _reason(error))
            self._on_gpu = False
            raise DeviceLostError from error

    def _look_for_gpu(self) -> None:
        try:
            from ...gpu_kernels.cuda.warm_up import start_gpu

            name = start_gpu()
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
    """A bitmap on the GPU alone."""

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


class _MirroredColumns(HostColumns):
    """A bitmap in main memory, with a copy on the GPU for as long as large counts repay one.

    This is the ski-rental rule: counts earn credit, up to the price of a copy, and writes spend it.
    """

    def __init__(self, device: Device, bitmap: Bitmap) -> None:
        super().__init__(bitmap)
        self._device, self._original = device, bitmap
        self._copy: BitmapColumns | None = None
        self._credit = 0
        weights = 0 if bitmap.weights is None else bitmap.weights.size
        self._price = _work_of_sending(bitmap.columns.size + weights)

    def write(self, first_item: int, words: Int64s, bits: Words) -> None:
        super().write(first_item, words, bits)
        self._credit = max(self._credit - _work_of_sending(len(bits) * len(words)), 0)
        copy, self._copy = self._copy, None
        if copy and self._credit:
            with suppress(DeviceLostError):
                copy.write(first_item, words, bits)
                self._copy = copy

    def count(self, extensions: Extensions, counts: Int64s) -> None:
        size = int(extensions.starts[-1] - extensions.starts[0])
        work = size * _work_of_an_itemset(self._original)
        if work >= LARGE_COUNT:
            self._credit = min(self._credit + work, self._price)
            if self._device.takes(work) and (self._copy or self._credit == self._price):
                with suppress(DeviceLostError):
                    self._copy = self._copy or _GuardedColumns(self._device, self._original)
                    return self._copy.count(extensions, counts)
            self._copy = None
        return super().count(extensions, counts)


def _work_of_an_itemset(bitmap: Bitmap) -> int:
    return int(bitmap.columns.shape[1]) * (1 if bitmap.weights is None else WEIGHTED_WORD)


def _work_of_sending(words: int) -> int:
    return LARGE_COUNT // 2 + SENT_WORD * words


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
