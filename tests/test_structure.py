"""What keeps the source easy to find one's way in."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = {
    ".".join(["ebbmine", *path.relative_to(ROOT).with_suffix("").parts]): ast.parse(
        path.read_bytes()
    )
    for folder in ("agents", "deploy", "gpu_kernels", "models", "pipeline")
    for path in (ROOT / folder).rglob("*.py")
}


def nodes(tree, kind):
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def imports_of(module):
    for node in nodes(SOURCES[module], ast.ImportFrom):
        source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
        yield from {source, *(f"{source}.{each.name}" for each in node.names)} & SOURCES.keys()


def test_no_two_classes_share_a_name():
    names = Counter(node.name for tree in SOURCES.values() for node in nodes(tree, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_imports_run_in_a_circle():
    order = TopologicalSorter({module: set(imports_of(module)) for module in SOURCES})
    assert len(list(order.static_order())) == len(SOURCES) > 100
