"""Well-mapped paralogs, against haplotypes that are as divergent."""

import random

import allelic
from allelic.simulate import simulate
from tests.calling.support import Bench, call_case, errors, other_base, parse, passing, random_bases


def test_well_mapped_paralogs_mostly_do_not_pass(tmp_path):
    case = simulate(tmp_path, length=100_000, paralogs=6, paralog_mapq=60)
    _, records = call_case(case, tmp_path / "calls.vcf")
    assert sum(record.filter == "Mismapped" for record in records) > 70
    assert errors(case, tmp_path / "calls.vcf")[0] <= 35


def test_depth_alone_tells_a_copy_from_a_divergent_haplotype(tmp_path):
    bench, rng = Bench(tmp_path, random_bases(12_000, 1)), random.Random(1)
    places = sorted(rng.sample(range(5100, 6400, 5), 40))
    edits = [(at, 1, other_base(bench.reference[at])) for at in places]
    bench.cover(step=6)
    bench.cover(edits, step=6)
    assert [record.position - 1 for record in passing(bench.call())] == places

    bench = Bench(tmp_path, bench.reference)
    bench.cover(step=3)
    bench.cover(edits, step=3, span=(4900, 6500))
    assert [record.filter for record in bench.call()] == ["Mismapped"] * len(places)


def test_a_copy_that_a_cohort_shares_does_not_pass(tmp_path):
    bench, rng = Bench(tmp_path, random_bases(12_000, 1)), random.Random(1)
    places = sorted(rng.sample(range(5100, 6400, 5), 40))
    bench.cover(step=3)
    edits = [(at, 1, other_base(bench.reference[at])) for at in places]
    bench.cover(edits, step=3, span=(4900, 6500))
    files, output = [bench.write(name) for name in ("one", "two", "three")], tmp_path / "calls.vcf"
    allelic.call(files, reference=tmp_path / "ref.fa", output=output)
    assert [record.filter for record in parse(output)] == ["Mismapped"] * len(places)
