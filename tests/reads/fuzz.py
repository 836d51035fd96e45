"""Run ``count`` and ``call`` on mutants of a BAM and its indexes, which pass every checksum.

    NUMBA_BOUNDSCHECK=1 python -m tests.reads.fuzz FOLDER FIRST_SEED LAST_SEED

Each run must end in a result or an ``AllelicError``. Other cases stay in the folder.
"""

import faulthandler
import gzip
import random
import shutil
import sys
import traceback
from collections import Counter
from pathlib import Path

import pysam

import allelic
from allelic.simulate import simulate
from tests.reads.files import first_record_at, in_blocks, inflated, number_at

FIELDS = [(0, 4), (4, 4), (8, 4), (12, 1), (13, 1), (16, 2), (18, 2), (20, 4), (24, 4), (28, 4)]
EDGES = [0, 1, -1, 2, 255, 256, 1 << 14, 1 << 28, 1 << 29, (1 << 31) - 1, 1 << 31]
SECONDS_TO_HANG = 300


def _overwrite(rng, raw, at, size):
    near = int.from_bytes(raw[at : at + size], "little") + rng.randint(-20, 20)
    value = rng.choice([rng.choice(EDGES), near, rng.getrandbits(8 * size)])
    raw[at : at + size] = (value % 256**size).to_bytes(size, "little")


def _scramble(rng, raw):
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(raw))
        _overwrite(rng, raw, *rng.choice([(at, 1), (at // 4 * 4, 4)]))


def any_bytes(rng, header, records):
    _scramble(rng, rng.choice(records))


def header_bytes(rng, header, records):
    _scramble(rng, header)


def fixed_fields(rng, header, records):
    _overwrite(rng, rng.choice(records), *rng.choice(FIELDS))


def _cigar(rng, length):
    words, sizes = [], [0, 1, 1, 2, 5, 12, 40, 120]
    while length:
        kind = rng.choice([0, 0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8])
        on_read = kind in (0, 1, 4, 7, 8)
        size = min(rng.choice(sizes), length) if on_read else rng.choice([*sizes, 1100])
        length -= size * on_read
        words.append((size << 4 | kind).to_bytes(4, "little"))
    return words


def odd_alignments(rng, header, records):
    """Legal records that no aligner writes. Neighbours share them, so that they become calls."""
    for _ in range(rng.randint(1, 6)):
        first, seed = rng.choice([0, len(records) - 9, rng.randrange(len(records))]), rng.random()
        for raw in records[first : first + rng.choice([1, 4, 12])]:
            words, at = _cigar(random.Random(seed), number_at(raw, 20)), 36 + raw[12]
            raw[at : at + 4 * (number_at(raw, 16) & 0xFFFF)] = b"".join(words)
            raw[16:18] = len(words).to_bytes(2, "little")
            raw[:4] = (len(raw) - 4).to_bytes(4, "little")


def odd_bases(rng, header, records):
    """Any flags, names, base codes and qualities."""
    quality, code = rng.choice([0, 1, 93, 94, 254, 255]), rng.choice([0, 0x11, 0x35, 0xFF])
    for raw in rng.sample(records, rng.choice([5, 50, len(records)])):
        length, bases = number_at(raw, 20), 36 + raw[12] + 4 * (number_at(raw, 16) & 0xFFFF)
        qualities, some = bases + (length + 1) // 2, rng.randrange(length // 4)
        raw[bases : bases + some] = bytes([code]) * some
        raw[qualities : qualities + length] = bytes([quality]) * length
        raw[13], raw[18] = rng.randrange(256), rng.randrange(256) & ~4
        raw[36 : 35 + raw[12]] = rng.choice([b"a", b"b"]) * (raw[12] - 1)


def index_bytes(rng, header, records):
    """Leaves the reads alone: ``write_mutant`` spoils their index."""


KINDS = [any_bytes, fixed_fields, odd_alignments, odd_bases, header_bytes, index_bytes]


def write_mutant(seed, raw, path):
    rng, kind, at, records = random.Random(seed), KINDS[seed % len(KINDS)], first_record_at(raw), []
    header = bytearray(raw[:at])
    while at < len(raw):
        records.append(bytearray(raw[at : (at := at + 4 + number_at(raw, at))]))
    kind(rng, header, records)
    path.write_bytes(in_blocks(bytes(header + b"".join(records)), rng.choice([300, 60_000])))
    if kind is index_bytes:
        suffix = rng.choice(["bai", "csi"])
        pysam.index(f"-{suffix[0]}", str(path))
        index = Path(f"{path}.{suffix}")
        content = bytearray(inflated(index) if suffix == "csi" else index.read_bytes())
        _scramble(rng, content)
        index.write_bytes(gzip.compress(content) if suffix == "csi" else content)
    return kind.__name__


def fuzz(folder, seeds):
    case = simulate(folder / "case", length=3000, contigs=2, depth=15, heterozygosity=0.01)
    raw, outcomes = inflated(case.reads), Counter()
    choices = [
        ({}, {}),
        ({"all_sites": True}, {"gvcf": True}),
        ({"sites": case.truth}, {"sites": case.truth}),
        ({"min_base_quality": 0}, {"min_base_quality": 20, "ploidy": 4}),
        ({"regions": "chr2:1-700"}, {"regions": "chr2:1-700", "ploidy": 1}),
    ]
    for seed in seeds:
        (here := folder / str(seed)).mkdir()
        kind, sound = write_mutant(seed, raw, here / "reads.bam"), True
        runs = zip((allelic.count, allelic.call), choices[seed % len(choices)], strict=True)
        for job, options in runs:
            faulthandler.dump_traceback_later(SECONDS_TO_HANG, exit=True)
            try:
                job(here / "reads.bam", reference=case.reference, output=here / "out", **options)
                outcomes[kind, "result"] += 1
            except allelic.AllelicError:
                outcomes[kind, "refused"] += 1
            except Exception:
                print(f"seed {seed}, {kind}: {traceback.format_exc(limit=-2)}", flush=True)
                outcomes[kind, "FAULT"], sound = outcomes[kind, "FAULT"] + 1, False
        if sound:
            shutil.rmtree(here)
    return outcomes


if __name__ == "__main__":
    faulthandler.enable()
    tally = fuzz(Path(sys.argv[1]), range(int(sys.argv[2]), int(sys.argv[3])))
    print(*(f"{kind} {end} {count}" for (kind, end), count in sorted(tally.items())), sep="\n")
    sys.exit(any(end == "FAULT" for _, end in tally))
