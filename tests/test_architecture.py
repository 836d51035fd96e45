"""Imports run one way, and the command line starts light."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import allelic
from allelic.cli import COMMANDS

PACKAGE = Path(allelic.__file__).parent
LAYERS = [
    {"__main__"},
    {"cli", "simulate", "phenotypes"},
    {"jobs"},
    {"report"},
    {"calling"},
    {"formats", "reads", "mixture", "population"},
    {"fitting"},
    {"native"},
    {"compiled"},
    {"errors"},
]
HEAVY = {"numpy", "numba", "pysam", "polars", "scipy", "matplotlib", "rich"}


def test_no_module_imports_from_a_layer_above():
    depth = {part: index for index, layer in enumerate(LAYERS) for part in layer}
    upward = [
        (str(path.relative_to(PACKAGE)), imported)
        for path in PACKAGE.rglob("*.py")
        if path != PACKAGE / "__init__.py"
        for imported in re.findall(r"^\s*from allelic\.(\w+)", path.read_text(), re.MULTILINE)
        if depth[imported] < depth[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    ]
    assert upward == []


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_imports_nothing_heavy(command):
    words = [sys.executable, "-X", "importtime", "-m", "allelic", *command.split(), "--help"]
    log = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +(\w+)", log))
    assert "argparse" in imported
    assert not imported & HEAVY
