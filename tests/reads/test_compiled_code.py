"""The compile cache, and the checks on libraries whose insides we use."""

import fcntl
import logging
import resource

import numpy as np
import pytest

from allelic import AllelicError
from allelic.jit import cache, htslib_cram
from allelic.jit.compiled import kernel


def double(number):
    return 2 * number


def is_compiled():
    """Whether a fresh kernel had to be compiled, and not loaded."""
    fresh = kernel(double)
    assert fresh(21) == 42
    return not fresh.stats.cache_hits


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: b"",
        lambda entry: entry[: len(entry) // 2],
        lambda entry: entry[:1000] + bytes(500) + entry[1500:],
    ],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_entry_is_compiled_again(folder, damage):
    assert [is_compiled(), is_compiled()] == [True, False]
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert [is_compiled(), is_compiled()] == [True, False]


def test_a_held_lock_stops_no_warm_run_and_no_cold_one_for_long(folder, monkeypatch):
    assert is_compiled()
    [lock], [entry] = folder.glob("*.lock"), folder.glob("*.nbc")
    monkeypatch.setattr(cache, "_SECONDS_TO_WAIT", 0.1)
    monkeypatch.setattr(cache, "_gave_up_waiting", gave_up := cache.threading.Event())
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert not is_compiled()
        assert not gave_up.is_set()
        entry.unlink()
        assert is_compiled()
        assert gave_up.is_set()


def test_a_full_cache_folder_is_named_and_the_run_goes_on(folder, caplog):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with caplog.at_level(logging.WARNING, "allelic"):
            assert is_compiled()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"cannot save compiled code in {folder}" in caplog.text
    assert [path.suffix for path in folder.iterdir()] == [".lock"]


def test_another_layout_of_htslibs_records_is_refused(monkeypatch):
    htslib_cram._check_layout.__wrapped__()
    fields = [(name, htslib_cram._RECORD[name]) for name in htslib_cram._RECORD.names]
    fields[0], fields[1] = fields[1], fields[0]  # as before htslib 1.10
    monkeypatch.setattr(htslib_cram, "_RECORD", np.dtype(fields))
    with pytest.raises(AllelicError, match=r"pysam \S+ is not built as allelic expects"):
        htslib_cram._check_layout.__wrapped__()


def test_a_numba_without_the_parts_that_we_use_is_refused(monkeypatch):
    monkeypatch.delattr(cache.caching.Cache, "_index_key")
    with pytest.raises(AllelicError, match=r"Numba \S+ is not built as allelic expects"):
        kernel(double)
