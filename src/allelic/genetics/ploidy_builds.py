"""The sex chromosomes and mitochondrion of the human builds, under whatever names."""

import re
from typing import NamedTuple

from allelic.errors import AllelicError
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT

# As UCSC and Ensembl, RefSeq and GenBank name them.
_X = re.compile(r"(chr)?X|NC_000023(\.\d+)?|CM000685(\.\d+)?", re.IGNORECASE)
_Y = re.compile(r"(chr)?Y|NC_000024(\.\d+)?|CM000686(\.\d+)?", re.IGNORECASE)
MITOCHONDRION = re.compile(r"(chr)?MT?|(NC_012920|NC_001807|J01415)(\.\d+)?", re.IGNORECASE)
_OF_OTHER_SPECIES = re.compile(r"(chr)?[ZW]", re.IGNORECASE)
_MITOCHONDRION_LENGTH = 16_569  # of the revised Cambridge Reference Sequence


class Build(NamedTuple):
    """Lengths, and the pseudoautosomal regions of X, from the Genome Reference Consortium."""

    name: str
    aliases: str  # a pattern
    x_length: int
    y_length: int
    pseudoautosomal: tuple[tuple[int, int], ...]

    def find_contigs(self, reference: Reference) -> tuple[list[str], list[str], list[str]]:
        """The contigs that are X, Y and the mitochondrion, by their name or their length."""
        contigs = list(zip(reference.contigs, reference.lengths.tolist(), strict=True))
        for other in (build for build in _BUILDS if build != self):
            for name in (name for name, length in contigs if length == other.x_length):
                raise AllelicError(
                    f"`ploidy` is {self.name}, but {name} in {reference.name} has the length of "
                    f"X in {other.name}, whose pseudoautosomal regions differ"
                )

        def find(names: re.Pattern[str], known_length: int) -> list[str]:
            return [name for name, size in contigs if size == known_length or names.fullmatch(name)]

        mitochondria = find(MITOCHONDRION, _MITOCHONDRION_LENGTH)
        return find(_X, self.x_length), find(_Y, self.y_length), mitochondria


_BUILDS = (
    Build(
        "GRCh37",
        r"grch37(\.p\d+)?|hg19|b37|hs37d5",
        155_270_560,
        59_373_566,
        ((60_001, 2_699_520), (154_931_044, 155_260_560)),
    ),
    Build(
        "GRCh38",
        r"grch38(\.p\d+)?|hg38|b38|hs38(dh|d1)?",
        156_040_895,
        57_227_415,
        ((10_001, 2_781_479), (155_701_383, 156_030_895)),
    ),
)


def build_named(text: str) -> Build | None:
    return next((build for build in _BUILDS if re.fullmatch(build.aliases, text.lower())), None)


def build_of(reference: Reference) -> Build | None:
    """The human build whose X the reference has, by its length."""
    return next((build for build in _BUILDS if build.x_length in reference.lengths), None)


def is_autosome(contig: str) -> bool:
    """As far as its name tells."""
    return not any(names.fullmatch(contig) for names in (_X, _Y, _OF_OTHER_SPECIES, MITOCHONDRION))


def sex_linked_spans(reference: Reference) -> list[tuple[int, int]] | None:
    """The keys of X and of Y, between the pseudoautosomal regions of either build."""
    build = build_of(reference) or _BUILDS[-1]
    xs, ys, _ = build.find_contigs(reference)
    if not (xs and ys):
        return None
    first = max(each.pseudoautosomal[0][1] for each in _BUILDS)
    last = min(each.pseudoautosomal[1][0] for each in _BUILDS)
    spans = []
    for number in (reference.numbers[xs[0]], reference.numbers[ys[0]]):
        origin, length = number << CONTIG_SHIFT, int(reference.lengths[number])
        spans.append((origin + first * (length > first), origin + min(length, last)))
    return spans
