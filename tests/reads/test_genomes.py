"""What whole genomes hold: piles, introns, lone reads, circles, satellites, misleading indexes."""

import random
import tempfile
from pathlib import Path

import numpy as np
import pytest

import allelic
from allelic.reads import plan, sample, stream, thinning
from allelic.reads.alignments import open_alignments
from allelic.reads.batch import load_batch
from allelic.reads.buffer import Buffer
from allelic.reads.records import Fate
from allelic.reads.sample import sample_batch
from allelic.reads.spans import CONTIG_SHIFT, EVERYWHERE
from tests.counting.pairs import random_pairs
from tests.reads.files import (
    OTHER_BASE,
    header_of,
    places,
    random_bases,
    reads_with_snv,
    record,
    rows,
    write_fasta,
    write_reads,
)

GENOME = {"M": random_bases(3000, 1), "big": random_bases(1_500_000, 2)}


@pytest.fixture(scope="module")
def fasta(tmp_path_factory):
    return write_fasta(tmp_path_factory.mktemp("genome") / "ref.fa", GENOME)


@pytest.fixture
def opened(fasta, tmp_path):
    def open_records(*files):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        paths = [
            str(write_reads(folder / f"s{number}.bam", header_of(GENOME), in_order(records)))
            for number, records in enumerate(files)
        ]
        return open_alignments(paths, str(fasta), folder, least_mapq=0, whole=True)

    return open_records


def in_order(records):
    return sorted(records, key=lambda fields: (fields["contig"], fields["position"]))


def plain(contig, starts, length=100, prefix="r"):
    return [
        record(f"{prefix}{contig}{number}", contig, at, GENOME[contig][at : at + length])
        for number, at in enumerate(starts)
    ]


def key(position):
    return (1 << CONTIG_SHIFT) + position


def names_at(batch, at):
    """The reads that count at a key."""
    position = batch.positions_of(np.array([at]))
    over = np.flatnonzero((batch.reads["start"] <= position) & (position < batch.reads["end"]))
    reads = batch.reads[over[batch.counts_at(over, position.repeat(len(over)))]]
    return [batch.data[r["name"] :][: r["name_length"] - 1].tobytes().decode() for r in reads]


@pytest.fixture
def low_cap(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_DEPTH", 50)


@pytest.mark.usefixtures("low_cap")
class TestPiles:
    @pytest.mark.parametrize("length", [100, 6000])
    def test_the_same_reads_count_however_they_are_loaded(self, opened, monkeypatch, length):
        starts = random.Random(1).choices(range(20_000, 32_000), k=4_000_000 // length)
        alignments = opened(
            plain("big", starts, length) + plain("big", range(0, 50_000, 10), 100, "s")
        )
        probes = [key(at) for at in (19_000, 20_500, 26_000, 26_001, 31_990, 32_050, 45_000)]
        whole = load_batch(alignments, EVERYWHERE)
        expected, fates = [names_at(whole, at) for at in probes], whole.fates
        assert [len(names) for names in expected[::6]] == [10, 10]
        assert 30 < len(expected[2]) < 65
        assert fates[Fate.USED] + fates[Fate.THINNED] == len(starts) + 5000
        assert fates[Fate.USED] == len(whole.reads) < 5000 + len(starts) / 2

        monkeypatch.setattr(stream, "BASES_PER_PAUSE", 300_000)
        for at, names in zip(probes, expected, strict=True):
            assert names_at(load_batch(alignments, np.array([[at, at + 1]])), at) == names
        parts = [np.array([[key(at), key(at + 5000)]]) for at in range(0, 50_000, 5000)]
        assert (
            sum(load_batch(alignments, s, margin=700).fates for s in parts).tolist()
            == fates.tolist()
        )

    def test_reads_that_reach_out_of_a_pile_get_no_more_say_in_it(self, opened):
        """As those with a deletion do, in an amplicon."""
        reads = plain("big", [1000] * 9600, 400) + plain("big", [1000] * 400, 450, "long")
        batch = load_batch(opened(reads), EVERYWHERE)
        names = names_at(batch, key(1200))
        assert len(names) == pytest.approx(625, rel=0.15)
        assert sum(name.startswith("long") for name in names) == pytest.approx(25, abs=12)
        assert len(names_at(batch, key(1420))) == 400

    def test_a_narrow_amplicon_and_a_shallow_neighbour_keep_every_read(self, opened):
        reads = plain("big", [1000] * 1500) + plain("big", [1080] * 20, prefix="next")
        assert len(load_batch(opened(reads), EVERYWHERE).reads) == 1520

    def test_reads_without_names_are_thinned_like_any_others(self, opened):
        reads = [r | {"name": "*"} for r in plain("big", [1000] * 4000, 400)]
        assert len(load_batch(opened(reads), EVERYWHERE).reads) == pytest.approx(625, rel=0.15)

    def test_a_pile_of_mapq_0_keeps_less_of_all_its_reads(self, opened, monkeypatch):
        monkeypatch.setattr(thinning, "_LEAST_DEPTH", 5)
        reads = [
            r | {"mapq": 0 if n % 10 else 60}
            for n, r in enumerate(plain("big", [1000] * 4000, 160))
        ]
        mapqs = load_batch(opened(reads), EVERYWHERE).reads["mapq"]
        assert len(mapqs) == pytest.approx(50 * 5000 / 160 / 9.1, rel=0.2)
        assert np.count_nonzero(mapqs) == pytest.approx(len(mapqs) / 10, abs=9)

    def test_introns_are_no_depth(self, opened):
        over = spliced(1000, 50_000, 3000)
        batch = load_batch(opened(over + plain("big", [20_000] * 40)), EVERYWHERE)
        assert batch.fates[Fate.THINNED] == 0


def spliced(start, intron, count, snv=False):
    """Reads with 50 bases on each side. Half of them may have an SNV 20 bases after the intron."""
    bases = GENOME["big"][start : start + 50] + GENOME["big"][start + 50 + intron :][:50]
    mutant = bases[:70] + OTHER_BASE[bases[70]] + bases[71:]
    fields = {"cigar": f"50M{intron}N50M"}
    return [
        record(
            f"j{n}", "big", start, mutant if snv and n % 2 else bases, flag=n & 2 and 16, **fields
        )
        for n in range(count)
    ]


def test_an_intron_brings_no_reference(opened, command, fasta, tmp_path):
    records = spliced(1000, 1_000_000, 20, snv=True) + reads_with_snv("big", GENOME["big"], 500_000)
    assert len(load_batch(opened(records), EVERYWHERE).reference) < 8000
    words = write_reads(tmp_path / "r.bam", header_of(GENOME), records), "-f", fasta
    found = rows(command, tmp_path, *words)
    assert places(found) == [("big", 500_000), ("big", 1_001_071)]
    assert rows(command, tmp_path, *words, "-r", "big:1,001,071") == found[1:]


@pytest.mark.parametrize("name", ["r.bam", "csi.bam", "unindexed.bam", "r.cram"])
def test_lone_reads_come_in_shards_of_bounded_reference(fasta, tmp_path, monkeypatch, name):
    monkeypatch.setattr(plan, "_MOST_GROUND", 100_000)
    monkeypatch.setattr(sample, "_MOST_GROUND", 300_000)
    rng = random.Random(1)
    records = [
        r | {"qualities": "".join(rng.choices("+5?I", k=50))}
        for r in plain("big", range(0, 1_499_000, 2000), 50)
    ]
    index = {"csi.bam": "csi", "unindexed.bam": False}.get(name, True)
    path = write_reads(tmp_path / name, header_of(GENOME), records, index=index, reference=fasta)
    alignments = open_alignments([str(path)], str(fasta), tmp_path, least_mapq=0, whole=True)
    shards = plan.plan_shards(alignments, EVERYWHERE, 4096)
    assert max(len(load_batch(alignments, shard).reference) for shard in shards) < 350_000
    assert 200_000 < len(sample_batch(alignments, 1_000_000).reference) < 400_000


@pytest.mark.parametrize("mode", [{}, {"all_sites": True}, {"sites": "t.bed"}])
@pytest.mark.parametrize("names", [["a.bam"], ["a.bam", "b.cram"]])
def test_counts_are_exact_however_often_the_reading_pauses(tmp_path, monkeypatch, mode, names):

    contigs = {"c": random_bases(3000)}
    fasta = write_fasta(tmp_path / "ref.fa", contigs)
    header = header_of(contigs, "@RG\tID:a\tSM:a", "@RG\tID:b\tSM:b")
    records = random_pairs("c", contigs["c"], 600, 1)
    records = [r | {"tags": f"RG:Z:{'ab'[ord(r['name'][-1]) % 2]}"} for r in records]
    files = [write_reads(tmp_path / name, header, records, reference=fasta) for name in names]
    monkeypatch.chdir(tmp_path)
    Path("t.bed").write_text("c\t100\t2900\n")
    expected = allelic.count(files, reference=fasta, **mode)
    monkeypatch.setattr(stream, "BASES_PER_PAUSE", 3000)
    assert len(expected) > 500
    assert allelic.count(files, reference=fasta, **mode).equals(expected)


@pytest.mark.parametrize("suffix", [".bam", ".cram"])
@pytest.mark.parametrize("contig", GENOME)
def test_reads_that_wrap_around_a_circular_contig(command, fasta, tmp_path, contig, suffix):
    length = len(GENOME[contig])
    joined = GENOME[contig][-200:] + GENOME[contig][:200]
    mutant = joined[:209] + OTHER_BASE[joined[209]] + joined[210:225] + joined[229:]
    records = [
        record(f"w{n}", contig, length - 40 + n, joined[160 + n :][:100], flag=n & 2 and 16)
        for n in range(20)
    ]
    for n, fields in list(enumerate(records))[::2]:
        fields |= {"bases": mutant[160 + n :][:100], "cigar": f"{65 - n}M4D{35 + n}M"}
    header = header_of(GENOME).replace(f"LN:{length}", f"LN:{length}\tTP:circular")
    words = write_reads(tmp_path / f"r{suffix}", header, records, reference=fasta), "-f", fasta
    found = rows(command, tmp_path, *words)
    assert places(found)[0] == (contig, 10)
    if command == "count":
        assert [cells[3::2] for cells in found] == [["10", "10"]]
    else:
        assert [len(cells[3]) - len(cells[4]) for cells in found] == [0, 4]
        assert all(":10,10:" in cells[9] for cells in found)
    assert rows(command, tmp_path, *words, "-r", f"{contig}:1-100") == found


@pytest.mark.parametrize("spacing", [20, 400])
@pytest.mark.parametrize("too_far", [1, 3])
def test_an_index_entry_that_points_too_far_loses_no_read(fasta, tmp_path, spacing, too_far):
    records = plain("big", range(0, 100_000, spacing))
    path = write_reads(tmp_path / "r.bam", header_of(GENOME), records)
    options = {"reference": fasta, "regions": "big:33,500-45,000", "all_sites": True}
    expected = allelic.count(path, **options)
    raw = bytearray((index := Path(f"{path}.bai")).read_bytes())
    windows = np.frombuffer(raw, np.int64, 7, len(raw) - 8 - 7 * 8)
    assert (np.diff(windows) > 0).all()
    windows[2] = windows[2 + too_far]
    index.write_bytes(raw)
    assert len(expected) > 2000
    assert allelic.count(path, **options).equals(expected)


class TestSample:
    usual = plain("big", range(0, 400_000, 10))

    def starts(self, batch):
        return batch.keys_of(batch.reads["start"]) - key(0)

    def test_every_file_gives_whole_windows_from_all_over(self, opened):
        batch = sample_batch(opened(*[plain("big", range(0, 1_400_000, 50))] * 2), 80_000)
        first, second = np.split(self.starts(batch), batch.first_read[1:2])
        windows = np.split(first, np.flatnonzero(np.diff(first) != 50) + 1)
        assert first.tolist() == second.tolist()
        assert [len(window) for window in windows] == [99] * 8
        assert np.diff([window[0] for window in windows]).min() > 150_000

    @pytest.mark.parametrize("bases", [1_000_000, 24_000_000])
    def test_a_pile_on_the_first_contig_is_left_out(self, opened, bases):
        batch = sample_batch(opened(plain("M", [*range(2060)] * 10) + self.usual), bases)
        assert self.starts(batch).min() >= 0
        assert len(batch.reads) >= min(bases / 200, len(self.usual))

    @pytest.mark.parametrize("shared", [True, False], ids=["divergent copies", "noise"])
    def test_a_satellite_at_the_usual_depth_is_left_out(self, opened, shared):
        def worse(fields):
            bases, start = list(fields["bases"]), fields["position"]
            for at in range(-start % 30, 100, 30) if shared else [start * 7 % 97]:
                bases[at] = OTHER_BASE[bases[at]]
            return fields | {"bases": "".join(bases)}

        satellite = map(worse, plain("big", range(600_000, 700_000, 10), prefix="s"))
        starts = self.starts(sample_batch(opened([*self.usual, *satellite]), 24_000_000))
        assert starts.max() < 600_000
        assert len(starts) > 0.99 * len(self.usual)

    @pytest.mark.parametrize("amplicons", [1, 6])
    def test_amplicons_are_not_outvoted_by_stray_reads(self, opened, amplicons):
        deep = plain("big", [50_500 + 200_000 * n for n in range(amplicons)] * 1000)
        strays = plain("big", range(0, 1_400_000, 700), prefix="s")
        assert len(sample_batch(opened(deep + strays), 24_000_000).reads) == len(deep + strays)


@pytest.mark.usefixtures("low_cap")
@pytest.mark.parametrize("suffix", [".bam", ".cram"])
def test_a_pile_passes_through_a_small_buffer(command, fasta, tmp_path, monkeypatch, suffix):
    records = plain("big", sorted([*range(1000, 11_000)] * 4))
    path = write_reads(tmp_path / f"r{suffix}", header_of(GENOME), records, reference=fasta)
    alignments = open_alignments([str(path)], str(fasta), tmp_path, least_mapq=0, whole=True)
    monkeypatch.setattr(stream, "BASES_PER_PAUSE", 400_000)
    filled, pause = [], Buffer.pause_after
    monkeypatch.setattr(
        Buffer, "pause_after", lambda b, bases: filled.append(b.state["kept"]) or pause(b, bases)
    )
    if command == "call":
        load_batch(alignments, EVERYWHERE)
    else:
        allelic.count(path, reference=fasta)
    assert len(filled) >= 20
    assert max(filled) < len(records) * 200 / 3


@pytest.mark.parametrize("index", [True, "csi"])
def test_the_empty_genome_after_a_pile_does_not_read_it_again(fasta, tmp_path, index):
    path = write_reads(tmp_path / "r.bam", header_of(GENOME), plain("big", [9] * 999), index=index)
    alignments = open_alignments([str(path)], str(fasta), tmp_path, least_mapq=0, whole=True)
    checkpoints = alignments.sources[0].file.checkpoints
    assert next(checkpoints.before(key(20_000))) == (checkpoints.end, True)


@pytest.mark.usefixtures("low_cap")
def test_a_thinned_record_says_so_and_is_the_same_under_any_split(fasta, tmp_path, capsys):
    """The reads of the deletion reach out of the pile, and so are all kept for that part."""
    bases = GENOME["big"]
    gapped = {"bases": bases[1000:1200] + bases[1230:1430], "cigar": "200M30D200M"}
    records = [
        r | {"flag": n // 4 % 2 * 16} | (gapped if n % 4 == 0 else {})
        for n, r in enumerate(plain("big", [1000] * 1600, 400))
    ]
    records += reads_with_snv("big", bases, 50_000)
    words = write_reads(tmp_path / "r.bam", header_of(GENOME), records), "-f", fasta
    found = rows("call", tmp_path, *words, "--ploidy", 4)
    deep, usual = (dict(zip(c[8].split(":"), c[9].split(":"), strict=True)) for c in found)
    assert float(deep["THIN"]) == pytest.approx(50 * 5000 / 430 / 1600, rel=0.01)
    assert int(deep["DP"]) == pytest.approx(1600 * float(deep["THIN"]), rel=0.15)
    assert int(deep["AD"].split(",")[1]) / int(deep["DP"]) == pytest.approx(0.25, abs=0.05)
    assert "THIN" not in usual
    assert "thinned from piles" in capsys.readouterr().err
    parts = (
        rows("call", tmp_path, *words, "--ploidy", 4, "-r", r) for r in ("big:-1210", "big:1211-")
    )
    assert [line for part in parts for line in part] == found
