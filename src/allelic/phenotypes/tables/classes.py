"""Reads a tally's classes as typings, and tells those that count people from their totals."""

import re
from collections import Counter, defaultdict

import numpy as np

from allelic.errors import AllelicError
from allelic.phenotypes.labels import Vocabulary, plain
from allelic.phenotypes.system import Typing, within
from allelic.phenotypes.tables.margins import find_margins
from allelic.phenotypes.tables.tally import Tally
from allelic.phenotypes.tables.words import reaction

_ROUNDED = 0.11  # between a percentage of one decimal and the sum of two


class Classes:
    """The classes go by their place among the tally's kinds."""

    def __init__(self, tally: Tally, vocabulary: Vocabulary) -> None:
        antigens = [f"{kind.antigen}+" for kind in tally.kinds if kind.antigen]
        labels = antigens or [label for kind in tally.kinds for label in kind.labels]
        self.tally, self.kinds, self.vocabulary = tally, tally.kinds, vocabulary.for_labels(labels)
        self.system = self.vocabulary.system
        self.typings = [self._typing(at) for at in range(len(self.kinds))]
        self.subtotals = self._subtotals()
        self.totals = [at for at, kind in enumerate(self.kinds) if kind.total] + self.subtotals
        self.parts = [at for at in range(len(self.kinds)) if at not in self.totals]
        self._check_repeats()
        parts = {at: (self.typings[at], self.kinds[at].antigen) for at in self.parts}
        self.margins = find_margins(self.system, parts)

    def typed(self, among: list[int]) -> list[int]:
        return [at for at in among if self.typings[at] != self.system.untyped]

    def inside(self, whole: int, among: list[int]) -> list[int]:
        antigen, typing = self.kinds[whole].antigen, self.typings[whole]
        own = (at for at in among if at != whole and antigen in ("", self.kinds[at].antigen))
        return [at for at in own if within(self.typings[at], typing)]

    def is_single(self, at: int) -> bool:
        """Whether the class is one phenotype of the system that was asked for."""
        parts = enumerate(self.typings[at])
        return all(len(part) == 1 or trait in self.vocabulary.passed_over for trait, part in parts)

    def is_lone(self, margin: list[int]) -> bool:
        """Whether the margin has an antigen's positives, but not its negatives."""
        return len(margin) == 1 and bool(self.kinds[margin[0]].antigen)

    def _typing(self, at: int) -> Typing:
        kind, labels = self.kinds[at], list(self.kinds[at].labels)
        if kind.antigen:
            signs = [label for label in labels if reaction(plain(label))][-1:]
            labels = [label for label in labels if label not in signs]
            if signs or not kind.total:
                labels.append(kind.antigen + (reaction(plain(signs[0])) if signs else "+"))
        try:
            return self.vocabulary.read(*labels)
        except AllelicError as error:
            self.tally.complain(self.tally.values[at] > 0, str(error), row_of=at)
            return self.system.untyped

    def _subtotals(self) -> list[int]:
        """Classes such as A beside A+ and A-, if most are sums. Otherwise they are partly typed."""
        among = [at for at, kind in enumerate(self.kinds) if not (kind.total or kind.antigen)]
        alike, values = Counter(self.typings[at] for at in among), self.tally.values
        found, agreeing = [], []
        for at in self.typed(among):
            is_partial = max(map(len, self.typings[at])) > 1
            # A user's system may make A+ and A- other names for A.
            if is_partial or (alike[self.typings[at]] > 2 and not self.vocabulary.rh):
                parts = self.inside(at, among)
                equal = np.abs(values[parts].sum(axis=0) - values[at]) <= _ROUNDED
                if len(parts) > 1 and (is_partial or (equal.all() and values[at].any())):
                    found.append(at)
                    agreeing += equal[values[at] > 0].tolist()
        return found if 2 * sum(agreeing) >= max(len(agreeing), 1) else []

    def _check_repeats(self) -> None:
        """Two spellings of a phenotype add up only if a sign, a genotype or the user parts them."""
        seen: dict[tuple[Typing, str], list[int]] = defaultdict(list)
        for at in [] if self.vocabulary.rh else self.typed(self.parts):
            earlier = (
                [] if self.kinds[at].treated else seen[self.typings[at], self.kinds[at].antigen]
            )
            for other in earlier:
                names = [" ".join(self.kinds[each].labels) for each in (other, at)]
                signed = {x.lower() for x in map(plain, names) if re.search(r"\w.*[-+]", x)}
                if len(signed) < 2 and self.tally.stated[[at, other]].all(axis=0).any():
                    raise AllelicError(f"{' and '.join(names)} are one phenotype; give it once")
            earlier.append(at)
