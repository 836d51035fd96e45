"""One locus's typings as people write them: ``A*01:01/A*01:02+A*02:01|A*01:03+A*02:02``."""

import re
from collections import defaultdict
from collections.abc import Iterable

Alleles = frozenset[str]  # one copy is any of these; empty if it is untyped
Typing = tuple[tuple[Alleles, Alleles], ...]  # the genotype is any of these

UNTYPED: Alleles = frozenset()
MOST_GENOTYPES, MOST_CHOICES = 200, 1000  # between the | of a typing, and between the / of a copy

# PyPop writes ****, haplo.stats 0 and donor registries UUUU.
_BLANK = re.compile(r"[-–—?.*0]*|#?n/?a|n[dt]|nan|none|null|missing|unknown|uuuu|xxxx", re.I)
_MULTIPLE_ALLELE_CODE = re.compile(r"\d+:(?!XX)[A-Z]{2,}")


def is_blank(text: str) -> bool:
    return bool(_BLANK.fullmatch(text.strip()))


def says_something(typing: Typing) -> bool:
    return (UNTYPED, UNTYPED) not in typing


def locus_key(name: str) -> str:
    return re.sub(r"^HLA[-_ .]?", "", name.strip().upper())


class Nomenclature:
    """The alleles of one locus, each under the first of its spellings.

    ``HLA-A*01:01``, ``a*01:01``, ``01:01`` and a spreadsheet's ``1:01`` are one allele.
    """

    def __init__(
        self, locus: str, all_loci: set[str], fields: int | None, *, zero_is_allele: bool
    ) -> None:
        self._locus, self._fields, self._zero_is_allele = locus, fields, zero_is_allele
        self._other_loci = all_loci - {locus_key(locus)}
        self._names: dict[tuple[str, ...], str] = {}
        self._copies: dict[str, Alleles] = {}

    def __len__(self) -> int:
        return len(self._names)

    def typing(self, text: str) -> Typing:
        """Raises ``ValueError`` with what is wrong."""
        genotypes = [genotype.split("+") for genotype in text.split("|")]
        if len(genotypes) > MOST_GENOTYPES:
            raise ValueError(_too_many(f"{MOST_GENOTYPES} genotypes"))
        if any(len(copies) > 2 for copies in genotypes):
            raise ValueError(f"{text[:80]!r} has more than two copies of {self._locus}")
        padded = ([*copies, ""] for copies in genotypes)
        return tuple((self._copy(one), self._copy(other)) for one, other, *_ in padded)

    def stray_word(self) -> str | None:
        """A name such as "failed" among numbered alleles. NNNN, a gene that is absent, is none."""
        names = [name.partition("*")[2] for name in self._names.values()]
        words = [name for name in names if not re.search(r"\d|^NNNN$|^.{1,2}$", name)]
        return (
            words[0]
            if 0 < 2 * len(words) < len(names) and re.search(r"\d", "".join(names))
            else None
        )

    def finer_alleles(self) -> dict[str, Alleles]:
        """For each name that others refine, as A*02:01 does A*02, the finest of those."""
        coarse = {key[:size] for key in self._names for size in range(2, len(key))}
        finer = defaultdict(set)
        for key in self._names.keys() - coarse:
            for size in range(2, len(key)):
                if key[:size] in self._names:
                    finer[self._names[key[:size]]].add(self._names[key])
        return {name: frozenset(names) for name, names in finer.items()}

    def _copy(self, text: str) -> Alleles:
        if text not in self._copies:
            parts = [part for part in map(str.strip, text.split("/")) if part]
            if len(parts) > MOST_CHOICES:
                raise ValueError(_too_many(f"{MOST_CHOICES:,} alleles for one copy"))
            is_typed = (self._zero_is_allele and parts == ["0"]) or not is_blank(text)
            self._copies[text] = frozenset(self._alleles(parts)) if is_typed else UNTYPED
        return self._copies[text]

    def _alleles(self, parts: list[str]) -> Iterable[str]:
        gene, fields = self._locus, [""]
        for part in parts:
            named, star, rest = (piece.strip() for piece in part.rpartition("*"))
            if _MULTIPLE_ALLELE_CODE.fullmatch(rest.upper()) and self._fields != 1:
                raise ValueError(
                    f"{part!r} is a multiple allele code; write out its alleles with /"
                )
            if not rest or re.search(r"[~^,;*\s\x00-\x1f]", named + rest):
                raise ValueError(f"{part[:80]!r} is not one allele")
            if locus_key(named) in self._other_loci:
                raise ValueError(f"{part!r} stands among the alleles of {self._locus}")
            # In A*01:01/02 the second part stands for the last field alone.
            inherited = fields[:-1] if not star and ":" not in rest else []
            gene, fields = named or gene, inherited + rest.split(":")
            # XX is any second field, and 00 the seconds that a spreadsheet adds to a time of day.
            kept = fields[:1] + [field for field in fields[1:] if field.upper() not in ("XX", "00")]
            kept = kept[: self._fields]
            key = locus_key(gene), *(field.upper().lstrip("0") for field in kept)
            yield self._names.setdefault(key, f"{gene}*{':'.join(kept)}")


def refined(typing: Typing, finer: dict[str, Alleles]) -> Typing:
    """With each coarse name replaced by the finer ones."""

    def refine(copy: Alleles) -> Alleles:
        return UNTYPED.union(*(finer.get(name, {name}) for name in copy))

    return tuple((refine(one), refine(other)) for one, other in typing)


def _too_many(limit: str) -> str:
    return f"the typing is past the limit of {limit}; give it to fewer fields, or leave it blank"
