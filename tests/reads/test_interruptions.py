"""The program as a process: signals, full disks, closed pipes and bare containers."""

import gzip
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pysam
import pytest

import allelic
from allelic.cli import main
from allelic.files import vcf
from tests.reads.files import sam_text, write_reads

PROGRAM = [sys.executable, "-m", "allelic"]
# Stops the run between shards, at which point its output is half written.
STALLING = """
import sys, time
from contextlib import nullcontext
from allelic.cli import reading, run

def stall(*_):
    print("stalled", file=sys.stderr, flush=True)
    time.sleep(60)

reading.progress_display = lambda *_: nullcontext(stall)
run()
"""


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def earlier(command, clean, tmp_path):
    """The words of a run, and the folder in which its output and index already stand."""
    (folder := tmp_path / "out").mkdir()
    output = folder / ("calls.vcf.gz" if command == "call" else "counts.tsv.gz")
    words = [command, str(clean.bam), "-f", str(clean.fasta), "-o", str(output)]
    assert main([*words, "-r", "two"]) == 0
    return words, folder


def started(words, folder, **environment):
    environment = os.environ | {"TMPDIR": str(folder)} | environment
    # A shell's background job ignores SIGINT, and its children would inherit that.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=environment)
    finally:
        signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_earlier_output_and_index(earlier, stop):
    words, folder = earlier
    before = contents(folder)
    with started([sys.executable, "-c", STALLING, *words], folder) as run:
        assert run.stderr.readline() == "stalled\n"
        run.send_signal(stop)
        assert run.wait(2) == (-stop if stop == signal.SIGKILL else 130)
        assert run.stderr.read() == ""
    after = contents(folder)
    if stop == signal.SIGKILL:  # nothing can tidy up, but what is left is hidden
        after = {name: content for name, content in after.items() if name[0] != "."}
    assert after == before


def test_ctrl_c_while_compiling(earlier, tmp_path):
    words, folder = earlier
    before = contents(folder)
    with started([*PROGRAM, *words], folder, NUMBA_CACHE_DIR=str(tmp_path / "cache")) as run:
        assert "compiling" in run.stderr.readline()
        time.sleep(0.3)
        run.send_signal(signal.SIGINT)
        assert run.wait(2) == 130
        assert run.stderr.read() == ""
    assert contents(folder) == before


def limited_to(size, words):
    """Run in this process as if the disk filled once any file had that many bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        return main(words)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk(earlier, capsys):
    words, folder = earlier
    before = contents(folder)
    assert limited_to(60, words) == 1
    assert f"cannot write {words[-1]}" in capsys.readouterr().err
    assert contents(folder) == before


def test_a_full_temporary_folder(earlier, clean, tmp_path, capsys):
    (sam := tmp_path / "r.sam").write_text(sam_text(clean.header, clean.records))
    words, _ = earlier
    assert limited_to(3000, [words[0], str(sam), *words[2:]]) == 1
    assert "set TMPDIR" in capsys.readouterr().err


@pytest.mark.parametrize("needs", ["a copy", "a FASTA index", "a CRAM index"])
def test_a_temporary_folder_too_full_for_what_the_inputs_lack(clean, tmp_path, capsys, needs):
    reads, fasta = clean.bam, tmp_path / "ref"
    fasta.write_bytes((gzip.compress if needs == "a copy" else bytes)(clean.fasta.read_bytes()))
    if needs == "a CRAM index":
        fasta, reads = clean.fasta, tmp_path / "r.cram"
        write_reads(reads, clean.header, clean.records, index=False, reference=fasta)
    assert limited_to(10, ["count", str(reads), "-f", str(fasta)]) == 1
    assert f"cannot write in {tempfile.gettempdir()}" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["calls.vcf.gz", "calls.bcf"])
def test_a_disk_that_fills_at_any_step_of_writing_and_indexing(tmp_path, name):
    contigs = [(f"c{number}", 1 << 28) for number in range(40)]
    text = vcf.header(contigs=contigs, fields=[], definitions=[], samples=[]) + b"".join(
        f"{contig}\t{at}\t.\tA\tC\t.\t.\t.\n".encode()
        for contig, length in contigs
        for at in range(1, length, 9_000_001)
    )
    limits, failures = resource.getrlimit(resource.RLIMIT_FSIZE), 0
    for size in range(500, 100_000, 500):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            with vcf.vcf_writer(tmp_path / name) as write:
                write(text)
            break
        except allelic.AllelicError:
            failures += 1
            assert contents(tmp_path) == {}
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failures > 5
    with pysam.VariantFile(tmp_path / name) as records:
        assert [len(list(records.fetch(contig))) for contig, _ in contigs] == [30] * 40


def test_a_new_output_does_not_keep_the_old_index(tmp_path):
    for longest, index in [(1 << 30, "a.vcf.gz.csi"), (1000, "a.vcf.gz.tbi")]:
        with vcf.vcf_writer(tmp_path / "a.vcf.gz", longest_contig=longest) as write:
            write(vcf.header(contigs=[("c", longest)], fields=[], definitions=[], samples=[]))
        assert set(contents(tmp_path)) == {"a.vcf.gz", index}


def test_a_closed_pipe_is_silent(earlier):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, *earlier[0][:-2]], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_first_runs_at_once_from_a_read_only_installation_with_no_home(clean, tmp_path):
    site, temporary = tmp_path / "site", tmp_path / "tmp"
    shutil.copytree(Path(allelic.__file__).parent, site / "allelic")
    temporary.mkdir()
    for folder in (site, *site.glob("**/")):
        folder.chmod(0o555)
    installed = set(site.rglob("*"))
    environment = {"PYTHONPATH": str(site), "HOME": os.devnull, "TMPDIR": str(temporary)}
    environment["PYTHONDONTWRITEBYTECODE"] = "1"  # root could write despite the permissions
    words = [*PROGRAM, "count", clean.bam, "-f", clean.fasta]
    runs = [subprocess.Popen(words, stdout=subprocess.PIPE, env=environment) for _ in range(3)]
    for run in runs:
        assert len(run.communicate()[0].splitlines()) == 1 + len(clean.snvs)
        assert run.returncode == 0
    assert set(site.rglob("*")) == installed
    assert list(temporary.rglob("*.nbc"))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="the system has no CPU affinity")
def test_threads_follow_cpu_affinity():
    from allelic.workers import Threads

    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        with Threads(None) as threads:
            assert threads.count == 1
    finally:
        os.sched_setaffinity(0, allowed)
