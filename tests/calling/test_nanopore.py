"""Reads whose gaps depend on the context and the strand, which the simulator's do not."""

import itertools
import json
import random
import re

import pytest

from tests.calling.support import Bench, passing

SIZE, LENGTH, DEPTH = 20_000, 2000, 40
DELETED = range(3000, 18_000, 3000)  # on one chromosome, three bases at each


def weak_places(reference, reverse):
    """A read loses a C of TCC, or a G of AGG, as it meets them."""
    return {
        match.start() + 1 for match in re.finditer("GGA|CCT" if reverse else "TCC|AGG", reference)
    }


def add_read(bench, places, kept, reverse):
    kept[0] = kept[-1] = True
    cigar = "".join(f"{len(list(run))}{'DM'[is_kept]}" for is_kept, run in itertools.groupby(kept))
    bases = "".join(bench.reference[at] for at in itertools.compress(places, kept))
    bench.add(places[0], cigar, bases, flag=16 * reverse, quality="5")


def noisy_bench(folder):
    rng = random.Random(1)
    bench = Bench(folder, "".join(rng.choices("ACGT", k=SIZE)))
    weak = [weak_places(bench.reference, reverse) for reverse in (False, True)]
    for number in range(SIZE * DEPTH // LENGTH):
        start, reverse = rng.randrange(-LENGTH + 100, SIZE - 100), number % 2
        places = range(max(start, 0), min(start + LENGTH, SIZE))
        absent = {at + step for at in DELETED for step in range(3)} if number % 4 > 1 else set()
        kept = [
            at not in absent and rng.random() > (0.55 if at in weak[reverse] else 0.01)
            for at in places
        ]
        add_read(bench, places, kept, reverse)
    return bench


def test_a_context_that_loses_bases_gives_no_call_and_hides_none(tmp_path):
    bench = noisy_bench(tmp_path)
    assert len(re.findall("TCCT|AGGA", bench.reference)) > 100  # where both strands err alike
    records = passing(bench.call())
    assert [round(record.position, -2) for record in records] == list(DELETED)
    for record in records:
        assert [len(allele) - len(record.ref) for allele in sorted(record.genotype, key=len)] == [
            -3,
            0,
        ]


@pytest.mark.parametrize("correlation", [0.001, 0.06])
def test_the_scatter_of_sites_is_fitted_and_gives_no_call(tmp_path, correlation):
    rng = random.Random(2)
    bench = Bench(tmp_path, "".join(rng.choices("ACGT", k=SIZE)))
    runs = re.finditer(r"(.)\1{3,}", bench.reference)
    weight = 1 / correlation - 1
    rates = {run.start(): rng.betavariate(0.06 * weight, 0.94 * weight) for run in runs}
    for number in range(SIZE * DEPTH // LENGTH):
        start = rng.randrange(-LENGTH + 100, SIZE - 100)
        places = range(max(start, 0), min(start + LENGTH, SIZE))
        add_read(bench, places, [rng.random() > rates.get(at, 0.002) for at in places], number % 2)
    records = bench.call(save_model=tmp_path / "model.json")
    [sample] = json.loads((tmp_path / "model.json").read_text())["samples"].values()
    # In so small a sample, the factors of the contexts take up much of the scatter.
    assert (sample["read_groups"][0]["run_scatter"][4] > 0.006) == (correlation > 0.006)
    assert passing(records) == []
