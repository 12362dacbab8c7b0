"""Compiled code on disk is used again, but never once it is stale."""

import subprocess
import sys

KERNEL = """
from ebbmine.gpu_kernels.jit import kernel
from ..gpu.constants import ANSWER

@kernel
def answer():
    return ANSWER

print(answer(), len(answer.stats.cache_hits))
"""


def test_a_change_to_an_imported_file_compiles_the_kernel_again(tmp_path):
    package = tmp_path / "sample"
    package.mkdir()
    (package / "main.py").write_text(KERNEL)

    def run(answer):
        (package / "constants.py").write_text(f"ANSWER = {answer}")
        command = [sys.executable, "-B", "-m", "sample.main"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
