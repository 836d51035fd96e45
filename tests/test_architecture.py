"""Imports run one way, and the command line starts light."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import allelic
from allelic.cli import COMMANDS

PACKAGE = Path(allelic.__file__).parent
ENTRIES = {"__init__", "__main__", "cli", "frequencies"}
JOBS = {"calling", "counting", "mixture", "phenotypes", "sites", "simulate"}
SHARED = {"reads", "genetics", "files", "report", "fitting", "jit", "workers", "errors"}
HEAVY = {"numpy", "numba", "pysam", "polars", "scipy", "matplotlib", "rich"}


def imports(path):
    """Every dotted name that a module imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imported_by():
    """For each folder or top-level module, the names that it imports."""
    found = {}
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        found.setdefault(part, set()).update(imports(path))
    return found


@pytest.fixture(scope="module")
def uses(imported_by):
    def parts(names):
        return {name.split(".")[1] for name in names if name.startswith("allelic.")}

    return {part: parts(names) & set(imported_by) - {part} for part, names in imported_by.items()}


def test_every_folder_has_a_role(uses):
    assert set(uses) == ENTRIES | JOBS | SHARED


def test_jobs_and_shared_folders_import_only_shared_ones(uses):
    assert {part: uses[part] - SHARED for part in JOBS | SHARED if uses[part] - SHARED} == {}


def test_no_folders_import_each_other(uses):
    assert len(list(TopologicalSorter(uses).static_order())) == len(uses)  # a cycle raises


def test_no_compiled_code_calls_a_kernel():
    """A cached kernel has no bitcode to link with."""
    trees = {path: ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
    compiled = [
        (path, node, ast.unparse(node.decorator_list[0]))
        for path, tree in trees.items()
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and node.decorator_list
    ]
    compiled = [each for each in compiled if each[2] in ("kernel", "helper", "subroutine", "view")]
    kernels = {(path, node.name) for path, node, kind in compiled if kind == "kernel"}
    public = {name for _, name in kernels if not name.startswith("_")}
    used = {
        (path, each.id)
        for path, node, _ in compiled
        for each in ast.walk(node)
        if isinstance(each, ast.Name)
    }
    assert len(kernels) > 50
    assert {each for each in used if each in kernels or each[1] in public} == set()


def test_only_jit_touches_the_compiler(imported_by):
    touching = {
        part
        for part, names in imported_by.items()
        if any(name.split(".")[0] in ("numba", "llvmlite", "ctypes") for name in names)
    }
    assert touching == {"jit"}


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_imports_nothing_heavy(command):
    words = [sys.executable, "-X", "importtime", "-m", "allelic", *command.split(), "--help"]
    log = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +(\w+)", log))
    assert "argparse" in imported
    assert not imported & HEAVY
