import pytest

from allelic.reads import buffer, plan
from allelic.simulate import simulate
from tests.calling.support import Bench, call_case


@pytest.fixture
def tiny_shards(monkeypatch):
    """A shard for each block, read into buffers that have to grow."""
    monkeypatch.setattr(plan, "SHARD_BYTES", 1)
    monkeypatch.setattr(plan, "_BYTES_PER_FILE", 1)
    monkeypatch.setattr(buffer, "FIRST_BYTES", 1 << 10)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture(scope="session")
def genome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("genome")
    return simulate(folder, length=150_000, contigs=3, heterozygosity=0.004, depth=24, seed=11)


@pytest.fixture(scope="session")
def genome_calls(genome):
    """The path of the genome's calls, and the run's summary. Its model is in model.json."""
    path = genome.folder / "calls.vcf"
    summary, _ = call_case(genome, path, threads=1, save_model=genome.folder / "model.json")
    return path, summary


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    return simulate(folder, length=40_000, samples=40, depth=3, heterozygosity=0.002, seed=12)
