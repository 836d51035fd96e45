"""Compiling ahead."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import allelic
from allelic.cli import main
from allelic.jit import ahead, cache, signatures
from allelic.jit.compiled import kernel
from tests.kernels import used_kernels
from tests.reads.test_compiled_code import double

PACKAGE, SMALL = Path(allelic.__file__).parent, "_is_in_order"


def test_the_list_is_what_the_jobs_use(tmp_path):
    assert signatures.LIST.read_text() == used_kernels(tmp_path), "run: python -m tests.kernels"


def test_the_list_has_every_kernel():
    written = {
        (".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts), name)
        for path in PACKAGE.rglob("*.py")
        for name in re.findall(r"^@kernel\ndef (\w+)", path.read_text(), re.MULTILINE)
        if "simulate" not in path.parts
    }
    listed = signatures.listed(signatures.jobs())
    assert {(each.py_func.__module__, each.py_func.__name__) for each, _ in listed} == written


def test_compile_makes_what_is_missing_and_a_fresh_user_finds_it(tmp_path, monkeypatch, capsys):
    """The rest is copied from this run's cache, since compiling it all takes a minute."""
    installed = tmp_path / "installed"
    installed.mkdir()
    ahead.compile_into(cache.cache_folder(), signatures.jobs(), 2)
    for each, signature in signatures.listed(signatures.jobs()):
        if each.py_func.__name__ != SMALL:
            shutil.copy(each._cache.path_in(cache.cache_folder(), signature), installed)
    monkeypatch.setattr(cache, "INSTALLED", installed)
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    assert ahead.missing(["call"]) == 1
    assert main(["compile"]) == 0
    assert str(installed) in capsys.readouterr().err
    assert ahead.missing(signatures.jobs()) == 0


def test_portable_code_serves_this_processor(tmp_path, monkeypatch):
    code = (
        "import sys, pathlib, numba; from allelic.jit import cache, compiled;"
        "from tests.reads.test_compiled_code import double; folder = pathlib.Path(sys.argv[1]);"
        "cache.compile_unless_taken(compiled.kernel(double), (numba.int64,), folder)"
    )
    environment, root = os.environ | {"NUMBA_CPU_NAME": cache.PORTABLE}, Path(__file__).parents[1]
    subprocess.run([sys.executable, "-c", code, tmp_path], env=environment, cwd=root, check=True)
    monkeypatch.setattr(cache, "INSTALLED", tmp_path)
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "none")
    fresh = kernel(double)
    assert fresh(21) == 42
    assert fresh.stats.cache_hits
