"""Write each kernel's PTX to a folder, by running the real host code against a stand-in driver.

Typing, compiling, linking, caching and packing of arguments are numba-cuda's own. Memory is the
host's, and a launch only checks its arguments against the kernel's parameters. It prints how many
kernels were compiled, and not taken from the cache, and for each job of a few slides how many
allocations, uploads and downloads it made.
"""

import ctypes
import json
import re
import sys
import warnings
from contextlib import nullcontext
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
from matrices import columns_of, random_extensions, random_matrix, search_of
from numba.cuda import dispatcher
from numba.cuda.core import errors
from numba.cuda.cudadrv import devices, driver, runtime

from ebbmine.gpu_kernels.bitmap import Bitmap, blank_columns
from ebbmine.gpu_kernels.cuda import search
from ebbmine.gpu_kernels.cuda.columns import DeviceColumns
from ebbmine.gpu_kernels.cuda.runtime import cuda
from ebbmine.gpu_kernels.cuda.warm_up import start_gpu

CAPABILITIES = [(8, 0), (9, 0)]
compiled, blocks = set(), []


def allocate(size):
    memory = ctypes.create_string_buffer(size)
    pointer = driver.MemoryPointer(context, ctypes.c_void_p(ctypes.addressof(memory)), size)
    blocks.append(memory)
    return pointer


def address(array):
    return array.device_ctypes_pointer.value


def launch(kernel, *arguments, real=dispatcher._Kernel.launch):
    name = kernel.library.name.rpartition(".")[2]
    if hasattr(kernel, "py_func"):  # One from the cache has none.
        compiled.add(kernel)
        for major, minor in CAPABILITIES:
            file = Path(sys.argv[1], f"{name}.{id(kernel)}.sm_{major}{minor}.ptx")
            file.write_text(kernel.inspect_asm((major, minor)))
    real(kernel, *arguments)
    _, config, _, *passed = dispatcher.launch.call_args.args
    declared = re.search(r"\.entry \w+\((.*?)\)", kernel.inspect_asm(None), re.DOTALL)[1]
    assert len(passed) == declared.count(".param")
    assert config.is_cooperative == (name == "evolve")


context = Mock(
    memalloc=Mock(side_effect=allocate), get_active_blocks_per_multiprocessor=lambda *_: 2
)
context.device = SimpleNamespace(id=0, name="", compute_capability=(9, 0), MULTIPROCESSOR_COUNT=132)
devices._runtime = Mock(get_or_create_context=lambda _: context, ensure_context=nullcontext)
runtime.runtime.get_version = lambda: (12, 9)
driver._to_core_stream = Mock()
driver.host_to_device = Mock(
    side_effect=lambda to, host, size: ctypes.memmove(address(to), host.ctypes, size)
)
driver.device_to_host = Mock(
    side_effect=lambda host, at, size: ctypes.memmove(host.ctypes, address(at), size)
)
driver.device_memset = lambda array, value, size: ctypes.memset(address(array), value, size)
dispatcher.launch, dispatcher._Kernel.launch = Mock(), launch
dispatcher.LaunchConfig = SimpleNamespace
cuda.is_available = lambda: True
search.is_over = Mock(side_effect=cycle([False, True]))  # No kernel runs, so none can end it.
warnings.simplefilter("error", errors.NumbaPerformanceWarning)


def calls_of(job, *arguments):
    counted = context.memalloc, driver.host_to_device, driver.device_to_host
    before = [call.call_count for call in counted]
    job(*arguments)
    return [call.call_count - earlier for call, earlier in zip(counted, before, strict=True)]


def slide(seed, plain, weighted):
    """No two slides have the same shapes."""
    matrix = random_matrix(seed, 1000 - 70 * seed, 20)
    bits, extensions = columns_of(matrix), random_extensions(seed, 20, 50 - seed, 3)
    words, counts = np.arange(10 - seed), np.zeros(len(extensions.items), np.int64)
    weighted.write(0, words, bits)
    return {
        "read": calls_of(plain.read, words, bits, 0),
        "write": calls_of(plain.write, 0, words, bits),
        "count": calls_of(plain.count, extensions, counts),
        "weighted count": calls_of(weighted.count, extensions, counts),
        "search": calls_of(search.search_on_device, *search_of(matrix, 10)[1]),
    }


start_gpu()
at_start = len(compiled)
window = blank_columns(20, 16)
twins = [DeviceColumns(Bitmap(window, 16, each)) for each in (None, np.ones(1024, np.int64))]
slides = [slide(seed, *twins) for seed in range(4)]
print(json.dumps({"at start": at_start, "later": len(compiled) - at_start, "slides": slides}))
