"""Reads phenotypes as people write them: ``AB``, ``0 neg``, ``C+c-D+E-e+``, ``I or T``.

A label is a run of names from the system's loci, in any order, each narrowing what is known.
Letter case counts only where it tells two phenotypes apart.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from itertools import groupby

from allelic.errors import AllelicError
from allelic.phenotypes import rh_notation
from allelic.phenotypes.system import System, Typing, intersection

_LONGEST_LABEL = 200
_SPELLINGS = [
    (re.compile(pattern, re.IGNORECASE), meaning)
    for pattern, meaning in (
        (r"[\u2010-\u2015−]", "-"),
        (r"^(blood[\s_]*)?(group|type)[\s_]+(?=\S)|[\s_():,']", ""),
        (r"-?pos(itive?|\.)?|\+ve", "+"),
        (r"-?neg(ative?|\.)?|-ve", "-"),
        (r"-?rh(esus)?(-?d)?(?=[-+])", ""),
    )
]
MISSING = re.compile(r"|#?n/?a|n\.a\.|nan|\.|\*+", re.IGNORECASE)  # PyPop writes NA as ****
_AROUND_ANTIGEN = re.compile(r"(?i)^anti(gen|-)?|(antigen|factor|status|result|typing|type|group)$")
_RHD = re.compile(r"rh(esus)?-?d?", re.IGNORECASE)
_OR = re.compile(r"[\s_]or[\s_]|\|", re.IGNORECASE)


class AmbiguousLabelError(AllelicError):
    """A label that could be either of two phenotypes."""


def plain(label: str) -> str:
    """The label without spaces or brackets, and with ``+`` and ``-`` for their many spellings."""
    text = unicodedata.normalize("NFKC", label).strip()
    for pattern, meaning in _SPELLINGS:
        text = pattern.sub(meaning, text)
    return text


def _cased_letters(system: System) -> set[str]:
    """The letters whose case carries meaning, such as D and d."""
    letters: set[str] = set()
    for locus in system.loci:
        for names in (locus.alleles, locus.phenotypes):
            for _, alike in groupby(sorted(names, key=str.lower), key=str.lower):
                for place in map(set, zip(*alike, strict=False)):
                    letters |= place if len(place) > 1 else set()
    return letters


class Vocabulary:
    """The labels of one system, as a table that has these ``labels`` uses them.

    ``treat`` says what other words count as.
    """

    def __init__(
        self, system: System, treat: Mapping[str, str] | None = None, labels: Iterable[str] = ()
    ) -> None:
        self.asked, self.treat = system, treat or {}
        self.system = system = system.wider or system
        own = {locus.alleles for locus in self.asked.loci}
        self.passed_over = {at for at, locus in enumerate(system.loci) if locus.alleles not in own}
        self._treat_any_case = {word.casefold(): meant for word, meant in self.treat.items()}
        is_rh = tuple(locus.alleles for locus in system.loci) == rh_notation.ALLELES
        self.rh = rh_notation.RhNotation(labels) if is_rh else None
        cased = _cased_letters(system)
        self._loosenings: list[Callable[[str], str]] = [
            lambda text: text,
            lambda text: text.replace("/", ""),
            lambda text: "".join(c if c in cased else c.lower() for c in text.replace("/", "")),
        ]
        self._names: list[dict[str, set[Typing]]] = [{} for _ in self._loosenings]
        self._known: dict[str, Typing | None] = {}
        untyped = system.untyped
        for index, trait in enumerate(system.traits):
            named = dict(trait.labels)
            for antigen, positive in trait.antigens.items():
                named |= {
                    f"anti-{antigen}+": positive,
                    f"anti-{antigen}-": untyped[index] - positive,
                }
            for label, phenotypes in named.items():
                typing = (*untyped[:index], phenotypes, *untyped[index + 1 :])
                text = plain(label)
                for loosen, names in zip(self._loosenings, self._names, strict=True):
                    names.setdefault(loosen(text), set()).add(typing)

    def for_labels(self, labels: Collection[str], *, simplify: bool = True) -> "Vocabulary":
        """The vocabulary of a table with these labels: the simpler system's, if it has them all."""
        if simplify and (simpler := self.asked.simpler):
            candidate = Vocabulary(simpler, self.treat, labels)
            if all(map(candidate.recognises, filter(self.recognises, labels))):
                return candidate
        return Vocabulary(self.asked, self.treat, labels) if self.rh else self

    def narrowed(self, typing: Typing) -> Typing | None:
        """What the typing says of the system that was asked for, if anything."""
        own = tuple(part for at, part in enumerate(typing) if at not in self.passed_over)
        loci = len(self.asked.loci)
        if own[:loci] == self.asked.untyped[:loci]:
            return None
        if self.asked.x_linked and len(own[-1]) > 1:
            written = self.asked.label(own).strip()
            raise AllelicError(f"{written!r} needs a sex, as in 'male {written}': it is X-linked")
        return own

    def meaning(self, cell: str) -> str:
        """What the cell counts as: itself, or what the user said, or nothing if it is NA."""
        if cell in self.treat:
            cell = self.treat[cell]
        elif cell.casefold() in self._treat_any_case and not self.recognises(cell):
            cell = self._treat_any_case[cell.casefold()]
        return "" if MISSING.fullmatch(cell) and not self.recognises(cell) else cell

    def antigen(self, name: str) -> str:
        """For ``K``, ``Anti-A`` or ``Rh(D)``, the text that a sign makes a label of; else none."""
        bare = _AROUND_ANTIGEN.sub("", plain(name))
        for stem in (f"anti-{bare}", "anti-D" * bool(_RHD.fullmatch(bare))):
            if bare and stem and self.recognises(f"{stem}+") and self.recognises(f"{stem}-"):
                return stem
        signs = (self.find_if_clear(bare + sign) for sign in "+-")
        return bare if bare and not self.recognises(bare) and all(signs) else ""

    def find(self, label: str) -> Typing | None:
        """What the label says, or None if it is no phenotype."""
        if label not in self._known:
            self._known[label] = self._either(label) if len(label) < _LONGEST_LABEL else None
        return self._known[label]

    def find_if_clear(self, label: str) -> Typing | None:
        with suppress(AmbiguousLabelError):
            return self.find(label)
        return None

    def recognises(self, label: str) -> bool:
        try:
            return self.find(label) is not None
        except AmbiguousLabelError:
            return True

    def read(self, *labels: str) -> Typing:
        """What the labels together say of a person. An empty one says nothing."""
        typing, written = self.system.untyped, " and ".join(map(repr, filter(None, labels)))
        for label in filter(None, labels):
            if (found := self.find(label)) is None:
                raise AllelicError(
                    f"{label!r} is not a phenotype of {self.describe()}; say what it counts as "
                    "(a phenotype, or NA for untyped) with `treat`"
                )
            typing = intersection(typing, found)
        if not self.system.can_show(typing):
            hint = "; if these are different people's, choose with `columns`" * (" and " in written)
            raise AllelicError(f"no genotype of {self.asked.name} shows {written}{hint}")
        return typing

    def describe(self) -> str:
        """The system's name with its first phenotypes."""
        labels = [self.asked.label(typing) for typing in self.asked.phenotypes[:19]]
        return f"{self.asked.name} ({', '.join(labels[:18] + ['...'] * len(labels[18:]))})"

    def _either(self, label: str) -> Typing | None:
        options = [self._one(option) for option in _OR.split(label)]
        found = [option for option in options if option is not None]
        if len(found) < len(options):
            return None
        if self.system.x_linked:  # "male a or b" names the sex once
            sex = frozenset.intersection(*(option[-1] for option in found))
            found = [(*option[:-1], sex) for option in found]
        traits = list(zip(*found, strict=True))
        if sum(len(set(trait)) > 1 for trait in traits) > 1:
            return None
        return tuple(frozenset().union(*trait) for trait in traits)

    def _one(self, label: str) -> Typing | None:
        label = self.rh.antigens(label) if self.rh else label
        for loosen, names in zip(self._loosenings, self._names, strict=True):
            text = loosen(plain(label))
            readings = names.get(text) or self._runs(text, names)
            if len(readings) > 1:
                options = " or ".join(sorted(map(self.system.label, readings))[:4])
                raise AmbiguousLabelError(f"{label!r} could be {options}; write it as one of these")
            if readings:
                return next(iter(readings))
        return None

    def _runs(self, text: str, names: dict[str, set[Typing]]) -> set[Typing]:
        """Every reading of the text as a run of names, none of them twice in a row."""
        reached: dict[int, set[tuple[Typing, str]]] = {0: {(self.system.untyped, "")}}
        for start in range(len(text)):
            for typing, previous in reached.get(start, ()):
                for end in range(start + 1, len(text) + 1):
                    name = text[start:end]
                    for meaning in names.get(name, ()) if name != previous else ():
                        if all(narrowed := intersection(typing, meaning)):
                            reached.setdefault(end, set()).add((narrowed, name))
        return {typing for typing, _ in reached.get(len(text), ())} if text else set()
