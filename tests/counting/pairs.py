"""Random overlapping mates with clips, indels, errors and qualities about the threshold.

Only one mate has deletions and neither has skips: elsewhere samtools counts some bases twice.
"""

import random

from tests.reads.files import record


def _alignment(rng, reference, start, gaps):
    cigar, bases, position = "", "", start
    for block in range(rng.randint(1, 4)):
        kind, length = rng.choice(gaps) if block else "S", rng.randint(1, 5)
        cigar += f"{length}{kind}"
        bases += "".join(rng.choices("ACGT", k=length)) * (kind in "IS")
        position += length * (kind == "D")
        length = rng.randint(1, 30)
        true = reference[position : position + length]
        bases += "".join(rng.choice("ACGTN") if rng.random() < 0.1 else base for base in true)
        cigar, position = f"{cigar}{length}M", position + length
    qualities = "".join(chr(33 + rng.choice([2, 8, 12, 13, 16, 17, 30, 30])) for _ in bases)
    return bases, {"cigar": cigar, "qualities": qualities, "mate_contig": "="}


def random_pairs(contig, reference, count, seed):
    rng, records = random.Random(seed), []
    for number in range(count):
        first = rng.randrange(len(reference) - 200)
        starts, proper = (first, first + rng.randrange(40)), 2 * (rng.random() < 0.9)
        gaps = rng.sample(["I", "DI"], 2)
        for start, mate, flag in zip(starts, starts[::-1], (97, 145), strict=True):
            bases, fields = _alignment(rng, reference, start, gaps.pop())
            fields |= {"flag": flag | proper, "mate_position": mate + 1, "mapq": rng.randrange(40)}
            records.append(record(f"pair{number}", contig, start, bases, **fields))
    return sorted(records, key=lambda fields: fields["position"])
