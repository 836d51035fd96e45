"""What people pass from Python in place of text and files."""

import numpy as np
import pytest

import allelic
from allelic.genetics.ploidy import resolve_ploidy
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        ([("one", 500, 500), "two"], [500, 700]),
        ([("one", 501, 40_000)], [40_000]),
        (("one", 1, 39_999), [500]),
        ([["two", np.int64(700), np.int64(9999)]], [700]),
        (("one:500", "two"), [500, 700]),
    ],
)
def test_tuples_count_from_one_and_include_their_end(clean, regions, expected):
    counts = allelic.count(clean.bam, reference=clean.fasta, regions=regions)
    assert counts["position"].to_list() == expected


@pytest.mark.parametrize("region", [("one", 5), ("one", "a", "b"), ("one", 1.5, 9), 7])
def test_a_malformed_region_names_the_keyword(clean, region):
    with pytest.raises(allelic.AllelicError, match="`regions`"):
        allelic.count(clean.bam, reference=clean.fasta, regions=[region])


def test_the_summary_prints_briefly(clean, tmp_path):
    summary = allelic.count(clean.bam, reference=clean.fasta, output=tmp_path / "t.tsv")
    assert repr(summary) == "<CountSummary of someone: 3 rows; reads 60 used; dropped: none>"


def copies(ploidy, sex=None):
    """By contig and sample."""
    reference = Reference("ref", None, ("1", "X"), np.array([9_000_000, 9_000_000]))
    keys = (np.arange(2) << CONTIG_SHIFT) + 5_000_000
    return resolve_ploidy(ploidy, sex, reference, ["adam", "eve"]).at(keys).tolist()


def test_ploidy_and_sex_as_dicts():
    sex = {"adam": "male", "eve": 2, "someone else": "?"}
    assert copies("GRCh38", sex) == [[2, 2], [1, 2]]
    assert copies({"X": 1}) == [[2, 2], [1, 1]]
    assert copies({"X": 1, "eve": 4, "*": 3}) == [[3, 4], [1, 1]]
    assert copies({"eve": 4, "F": 3, "M": 1}, sex) == [[1, 4], [1, 4]]


@pytest.mark.parametrize(
    ("ploidy", "sex", "words"),
    [
        ({"chrX": 1}, None, "chrX in `ploidy` is no contig"),
        ({"X": 17}, None, "from 0 to 16"),
        ("GRCh38", {"adam": "M"}, "`sex` does not give M or F for eve"),
        ("GRCh38", None, "give `sex`"),
    ],
)
def test_bad_dicts(ploidy, sex, words):
    with pytest.raises(allelic.AllelicError, match=words):
        copies(ploidy, sex)
