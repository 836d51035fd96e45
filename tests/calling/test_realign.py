"""The banded, eight-lane pair HMM against a plain one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from allelic.calling.evidence.realign import align, new_aligner, set_gaps, set_read, set_stutters
from allelic.calling.model.errors import DELETION, ERRORS, INSERTION
from allelic.calling.repeats import find_repeats
from allelic.reads.records import BASES, READ, REVERSE, SECOND_MATE

QUALITY = 30
bases = st.text("ACGT", min_size=8, max_size=30)


@njit
def run(models, data, reads, haplotype, columns, band, repeats, aligner, out):
    found = find_repeats(haplotype, repeats)
    for lane in range(len(reads)):
        set_gaps(models[0], aligner, lane)
        set_stutters(models[0], columns, repeats[:found], 0, aligner, 0, lane)
        set_read(models[0], data, reads[lane], 0, reads[lane].length, lane % 3, aligner, lane)
    align(columns, repeats[:found], band, 0, len(reads), aligner, out)
    return found


def fast(models, haplotype, texts, width, flag=0):
    """Each read's likelihood, and the haplotype's repeats. Lanes start on rows 0, 1, 2, 0, ..."""
    data, reads = bytearray(), np.zeros(len(texts), READ)
    for read, text in zip(reads, texts, strict=True):
        codes = [BASES.index(base) for base in text + "="]
        read["bases"], read["length"], read["flag"] = len(data), len(text), flag
        data += bytes(a << 4 | b for a, b in zip(codes[::2], codes[1::2], strict=False))
        data += bytes([QUALITY] * len(text))
    codes = np.array([BASES.index(base) for base in haplotype], np.uint8)
    columns = np.array(["ACGTN".index(base) for base in haplotype + "N" * 100], np.uint8)
    repeats, out = np.empty((48, 3), np.int64), np.empty((8, 1))
    data = np.frombuffer(data, np.uint8)
    found = run(
        models,
        data,
        reads,
        codes,
        columns,
        (0, width),
        repeats,
        new_aligner(1, 48),
        out,
    )
    return out[: len(texts), 0], repeats[:found].tolist()


def plain(model, haplotype, read, first_row, width):
    """The forward algorithm without stutter, over the same band."""
    error, extend = model["base_error"][QUALITY], model["gap_extension"]
    haplotype += "N" * 100
    matched = dict.fromkeys(range(first_row - 1, first_row - 1 + width), 1.0)
    inserted = {}
    deleted = {}
    for row, base in enumerate(read, first_row):
        before, matched, above, inserted, gaps, deleted = matched, {}, inserted, {}, deleted, {}
        for j in range(row, row + width):
            emission = (
                0.25
                if haplotype[j] == "N"
                else 1
                if haplotype[j] == base
                else error / 3 / (1 - error)
            )
            closing = (1 - extend) * (above.get(j - 1, 0) + gaps.get(j - 1, 0))
            matched[j] = emission * (before.get(j - 1, 0) + closing)
            inserted[j] = (
                model["gap_error"][INSERTION] * before.get(j, 0) + extend * above.get(j, 0)
            ) / 4
            deleted[j] = model["gap_error"][DELETION] * matched.get(
                j - 1, 0
            ) + extend * deleted.get(j - 1, 0)
    return sum(matched.values())


@given(haplotype=bases, others=st.lists(bases, max_size=6), cut=st.integers(1, 6))
def test_it_equals_the_plain_forward_algorithm(haplotype, others, cut):
    models = ERRORS.priors(1)
    models["stutter"], models["gap_error"] = 0, (1e-3, 2e-3)
    reads = [haplotype[2:], haplotype[:cut] + haplotype[cut + 1 :], *(text[:10] for text in others)]
    expected = [plain(models[0], haplotype, read, lane % 3, 9) for lane, read in enumerate(reads)]
    assert fast(models, haplotype, reads, 9)[0] == pytest.approx(expected, rel=1e-4, abs=1e-50)


@pytest.mark.parametrize(
    ("flag", "context", "misread", "factor"),
    [(0, "TGC", "T", 6), (REVERSE, "CTG", "A", 6), (REVERSE, "TGC", "T", 1)],
)
def test_a_mismatch_costs_its_rate_in_the_order_of_sequencing(flag, context, misread, factor):
    models, haplotype = ERRORS.priors(1), "GTCGATGCAGTCGATCG"  # its eighth base is read as T
    error, index = models["base_error"][0, QUALITY], "ACGT".index
    by_base = models["substitution"][0, 1].reshape(4, 4, 4, 4)
    by_base[(*map(index, context + misread),)] *= 6
    models["gap_error"] = 1e-12
    [likelihood], _ = fast(models, haplotype, [haplotype[:7] + "T" + haplotype[8:]], 3, flag)
    assert likelihood == pytest.approx(factor * error / (1 - error) / 3, rel=1e-3)


@pytest.mark.parametrize(
    ("flag", "is_damaged"),
    [(0, True), (REVERSE | SECOND_MATE, True), (REVERSE, False), (SECOND_MATE, False)],
)
def test_damage_shows_in_both_mates_of_one_strand(flag, is_damaged):
    models, haplotype = ERRORS.priors(1), "GTCGATGCAGTCGATCG"  # its eighth base is read as T
    error = models["base_error"][0, QUALITY]
    models["damage"][0].reshape(4, 4, 4, 4)[(*map("ACGT".index, "GCAT"),)] = 0.02
    models["gap_error"], models["damaged"] = 1e-12, 1e-4
    [likelihood], _ = fast(models, haplotype, [haplotype[:7] + "T" + haplotype[8:]], 3, flag)
    assert likelihood == pytest.approx(error / (1 - error) / 3 + 0.02 * is_damaged, rel=1e-3)


@pytest.mark.parametrize(("unit", "copies"), [("A", 12), ("AC", 8), ("ACT", 5)])
def test_a_stutter_costs_the_rate_of_its_repeat(unit, copies):
    models, left, right = ERRORS.priors(1), "GTCGATGCTAGTCGATCG", "GCTGACTGATCGTAGCTC"
    models["gap_error"] = 1e-12
    reads = [(left + unit * (copies + change) + right)[6:-6] for change in (0, 1, -1, -2)]
    likelihoods, repeats = fast(models, left + unit * copies + right, reads, 16)
    gain, loss = models["stutter"][0, :, len(unit) - 1, copies]
    longer = models["stutter_extension"][0]
    assert repeats == [[len(left), len(unit), len(unit) * copies]]
    expected = [
        1 - gain - loss,
        gain * (1 - longer),
        loss * (1 - longer),
        loss * longer * (1 - longer),
    ]
    assert likelihoods == pytest.approx(expected, rel=0.05)
