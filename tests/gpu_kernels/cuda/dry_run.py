"""Write each kernel's PTX to a folder, by running the real host code against a stand-in driver.

Typing, compiling, linking, caching and packing of arguments are numba-cuda's own. Memory is the
host's, and a launch only checks its arguments against the kernel's parameters. It prints how many
kernels were compiled, and not taken from the cache.
"""

import ctypes
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
from matrices import columns_of, random_extensions, random_matrix, search_of
from numba.cuda import dispatcher
from numba.cuda.cudadrv import devices, driver, runtime

from ebbmine.gpu_kernels.bitmap import Bitmap
from ebbmine.gpu_kernels.cuda import search
from ebbmine.gpu_kernels.cuda.columns import DeviceColumns

CAPABILITIES = [(8, 0), (9, 0)]
compiled = set()


def allocate(size):
    memory = ctypes.create_string_buffer(size)
    pointer = driver.MemoryPointer(context, ctypes.c_void_p(ctypes.addressof(memory)), size)
    pointer.memory = memory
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


context = Mock(memalloc=allocate, get_active_blocks_per_multiprocessor=lambda *_: 2)
context.device = SimpleNamespace(id=0, compute_capability=(9, 0), MULTIPROCESSOR_COUNT=132)
devices._runtime = Mock(get_or_create_context=lambda _: context, ensure_context=nullcontext)
runtime.runtime.get_version = lambda: (12, 9)
driver._to_core_stream = Mock()
driver.host_to_device = lambda to, host, size, stream: ctypes.memmove(
    address(to), host.ctypes, size
)
driver.device_to_host = lambda host, at, size, stream: ctypes.memmove(
    host.ctypes, address(at), size
)
dispatcher.launch, dispatcher._Kernel.launch = Mock(), launch
dispatcher.LaunchConfig = SimpleNamespace
search.is_over = Mock(side_effect=[False, False, True])

matrix, extensions = random_matrix(0, 100, 5), random_extensions(0, 5, 4, 2)
columns = DeviceColumns(Bitmap(columns_of(matrix), 8))
columns.write(0, np.arange(2), columns_of(matrix))
columns.read(np.arange(2), columns_of(matrix), 0)
columns.count(extensions, np.zeros(len(extensions.items), np.int64))
search.search_on_device(*search_of(matrix, 10)[1])
print(len(compiled))
