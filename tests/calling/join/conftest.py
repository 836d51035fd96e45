import pytest

import allelic
from allelic.calling.join import loci, plan
from allelic.simulate import simulate
from tests.calling.join.gvcfs import Written, make_gvcfs


@pytest.fixture(scope="package")
def shallow(tmp_path_factory):
    """A cohort at 4x, its gVCFs, and the path of their join."""
    folder = tmp_path_factory.mktemp("shallow")
    case = simulate(folder, length=120_000, contigs=3, samples=12, depth=4, seed=21)
    gvcfs = make_gvcfs(case, folder)
    allelic.join(gvcfs, reference=case.reference, output=folder / "joined.vcf", threads=1)
    return case, gvcfs, folder / "joined.vcf"


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(plan, "SHARD_BYTES", 1)
    monkeypatch.setattr(loci, "CELLS_AT_ONCE", 50)


@pytest.fixture
def written(tmp_path):
    return Written(tmp_path)
