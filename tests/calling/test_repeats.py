"""Tandem repeats: few reads span them, many of those stutter, and most long ones vary."""

import json

import numpy as np
import pytest

from tests.calling.support import Bench, passing, random_bases
from tests.calling.test_variants import edited, haplotypes


def with_repeats(tmp_path, repeats, *, apart):
    """A bench, and where each repeat starts. No flank goes on with its repeat's unit."""
    reference, starts = random_bases(1000, 0), []
    for number, repeat in enumerate(repeats, 1):
        starts.append(len(reference) + 1)
        reference += f"G{repeat}G{random_bases(apart, number)}"
    return Bench(tmp_path, reference + random_bases(1000, 99)), starts


def test_stutter_is_fitted_where_every_repeat_varies(tmp_path):
    bench, starts = with_repeats(tmp_path, ["AC" * 14] * 60, apart=300)
    for units in (4, 4, 4, 4, 3):
        bench.cover([(start, 0, "AC" * units) for start in starts], step=23, length=150)
    records = passing(bench.call(save_model=tmp_path / "model.json"))
    assert [(record["GT"], len(record.alts[0])) for record in records] == [("1/1", 9)] * 60
    [model] = json.loads((tmp_path / "model.json").read_text())["samples"].values()
    gain, loss = np.array(model["read_groups"][0]["stutter"])[:, 1, 18]
    assert loss == pytest.approx(0.2, abs=0.03)
    assert gain < 0.02


def test_heavy_stutter_leaves_the_called_length_its_reads(tmp_path):
    bench, starts = with_repeats(tmp_path, ["AC" * 14] * 60, apart=300)
    for units in (4, 4, 4, 4, 4, 4, 3, 3, 3, 5):
        bench.cover([(start, 0, "AC" * units) for start in starts], step=23, length=150)
    bench.call(save_model=(path := tmp_path / "model.json"))
    saved = json.loads(path.read_text())
    [model] = saved["samples"].values()
    for by_period, rate in zip(model["read_groups"][0]["stutter"], (0.1, 0.3), strict=True):
        by_period[1] = [rate] * len(by_period[1])
    path.write_text(json.dumps(saved))
    records = passing(bench.call(model=path))
    assert [record["GT"] for record in records] == ["1/1"] * 60
    assert min(int(record["AD"].split(",")[1]) for record in records) > 20


def test_an_allele_that_few_reads_span_is_called(tmp_path):
    bench, [start] = with_repeats(tmp_path, ["AC" * 36], apart=10)
    bench.cover(step=2)
    bench.cover([(start, 2, "")], step=2)
    # An aligner shows no gap in a read that ends within the repeat.
    bench.reads = [
        (at, line) for at, line in bench.reads if "D" not in line.split()[5] or at > start - 22
    ]
    bench.cover(step=2, span=(start - 99, start - 22))
    assert [record["GT"] for record in passing(bench.call())] == ["0/1"]


@pytest.mark.parametrize(("length", "step"), [(70, 7), (80, 13), (100, 11)])
def test_a_haplotype_that_few_reads_show_whole_loses_no_allele(tmp_path, length, step):
    bench, starts = with_repeats(tmp_path, ["A" * 13, "CT" * 9, "AC" * 10, "T" * 11], apart=6)
    one = [(starts[0], 0, "A"), (starts[1], 2, ""), (starts[2], 0, "ACAC"), (starts[3], 2, "")]
    other = [(starts[1], 0, "CTCT"), (starts[2], 4, "")]
    for edits in (one, other):
        bench.cover(edits, step=step, length=length)
    expected = sorted(edited(bench, edits) for edits in (one, other))
    assert haplotypes(bench, passing(bench.call())) == expected
