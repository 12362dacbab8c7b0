"""Compiled code on disk is used again, but never once it is stale."""

import subprocess
import sys

KERNEL = """
from ebbmine.gpu_kernels.jit import kernel
from .constants import ANSWER

@kernel
def answer():
    return ANSWER

print(answer(), len(answer.stats.cache_hits))
"""
TAKING_A_CLASS = """
from ebbmine.gpu_kernels.jit import kernel
from .values import VALUE

@kernel
def number(value):
    return value.number

print(number(VALUE))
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


def test_code_that_was_cached_for_a_class_that_has_since_been_renamed_is_passed_over(tmp_path):
    package = tmp_path / "sample"
    package.mkdir()
    (package / "main.py").write_text(TAKING_A_CLASS)

    def run(name):
        define = f"{name} = namedtuple('{name}', 'number'); VALUE = {name}(7)"
        (package / "values.py").write_text(f"from collections import namedtuple; {define}")
        return subprocess.check_output([sys.executable, "-Bm", "sample.main"], cwd=tmp_path)

    assert [run("Old"), run("New")] == [b"7\n", b"7\n"]
