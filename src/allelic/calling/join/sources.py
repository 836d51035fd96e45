"""A run's gVCFs: opening and checking them, and reading the same spans of each.

No file stays open, and their indexes wait on disk, so neither grows with the cohort.
"""

import mmap
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from allelic.calling.join import stored
from allelic.calling.join.stored import Contigs, Store, Stored
from allelic.calling.model.header_line import read_rates
from allelic.calling.model.variation import Variations
from allelic.errors import AllelicError, UsageError
from allelic.files.variants import VariantReader, lines_from
from allelic.files.vcf import vcf_writer
from allelic.genetics.ploidy_builds import is_autosome
from allelic.jit.compiled import Array
from allelic.reads.alignments import check_build, missing_contigs
from allelic.reads.bgzf import check_not_truncated
from allelic.reads.index import Checkpoints, find_index, read_tabix_index
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT, LAST_KEY, POSITION_MASK, Keys, Spans
from allelic.workers import Threads

WINDOW = 1 << 14  # of a tabix index

_CONTIG_LINE = re.compile(r"^##contig=<ID=([^,>]+)(?:.*?,length=(\d+))?", re.MULTILINE)
_BLANK_LINES = re.compile(rb"^\s*\n", re.MULTILINE)  # which tabix refuses
_NOT_A_GVCF = "so this is not a gVCF of likelihoods; make one with: allelic call --gvcf"
_PROBLEMS = {
    stored.MALFORMED: "this is not a valid VCF record",
    stored.NO_OTHER: f"the record has no <NON_REF> allele, {_NOT_A_GVCF}",
    stored.NO_LIKELIHOODS: f"the record has no PL for its GT and alleles, {_NOT_A_GVCF}",
    stored.UNSORTED: "the records are out of order; sort them with: bcftools sort",
}


class Source(NamedTuple):
    name: str
    path: Path  # of the file, or of a bgzipped copy
    checkpoints: Path  # (2, n) keys, which number the contigs in the file's order, and offsets
    contigs: Array  # the run's number for each contig that has records, ascending
    ranks: Array  # and the file's


@dataclass(frozen=True)
class Cohort:
    reference: Reference
    contigs: Contigs
    sources: tuple[Source, ...]
    samples: tuple[str, ...]
    variation: Variations
    ploidy: Array  # of each sample's first record, for where it has none

    def sexes(self) -> dict[str, str]:
        """Either will do for a sample that has records on autosomes alone."""
        autosomes = np.array([is_autosome(contig) for contig in self.reference.contigs])
        files = zip(self.samples, self.sources, strict=True)
        return {sample: "F" for sample, source in files if autosomes[source.contigs].all()}

    def place(self, key: int) -> str:
        return f"{self.reference.contigs[key >> CONTIG_SHIFT]}:{(key & POSITION_MASK) + 1}"

    def read(self, spans: Spans) -> Stored:
        """The records that overlap the spans."""
        store = Store(self.contigs)
        for source in self.sources:
            _read(source, spans, store)
            store.next_sample()
        return store.stored()


class Work(NamedTuple):
    windows: Keys  # those in which some file has records
    sizes: Array  # their bytes, in all files


class _Opened(NamedTuple):
    name: str
    path: Path
    sample: str
    variation: Variations
    contigs: list[str]  # that have records
    checkpoints: Checkpoints


def open_cohort(
    names: Sequence[str], fasta: Reference, scratch: Path, threads: Threads, *, whole: bool
) -> tuple[Cohort, Work]:
    """With ``whole``, the reference must hold every contig that has records."""
    if not names:
        raise UsageError("give some gVCFs to join")
    sources, samples, rates = list[Source](), [], []
    work = Work(np.empty(0, np.int64), np.empty(0))
    order: dict[str, int] = {}
    for declared, opened in threads.map(_open, (fasta, scratch), enumerate(names)):
        for contig in (*declared, *opened.contigs):
            if contig in fasta.numbers:
                order.setdefault(contig, len(order))
        numbers = np.array([order.get(contig, -1) for contig in opened.contigs], np.int64)
        if (numbers < 0).any() and (whole or (numbers < 0).all()):
            raise missing_contigs(opened.name, [c for c in opened.contigs if c not in order], fasta)
        sources.append(_source(opened, numbers, scratch / f"{len(sources)}.checkpoints"))
        work = _with_work(work, opened.checkpoints, numbers)
        samples.append(opened.sample)
        rates.append(opened.variation)
    [(sample, count)] = Counter(samples).most_common(1)
    if count > 1:
        one, other, *_ = (
            each.name for each, own in zip(sources, samples, strict=True) if own == sample
        )
        raise AllelicError(
            f"{one} and {other} both hold {sample}; leave one out, or rename its sample with: "
            "bcftools reheader"
        )
    reference = fasta.restricted_to(list(order or fasta.contigs))
    contigs = Contigs.of(reference.contigs)
    ploidy = np.array(list(threads.map(_first_ploidy, contigs, sources)), np.int64)
    variation = np.concatenate(rates, dtype=rates[0].dtype)
    return Cohort(reference, contigs, tuple(sources), tuple(samples), variation, ploidy), work


def _open(run: tuple[Reference, Path], file: tuple[int, str]) -> tuple[list[str], _Opened]:
    """The contigs that the header declares, and the file."""
    (fasta, scratch), (number, name) = run, file
    reader, path = VariantReader(name, ["GT"]), Path(name).absolute()
    if len(reader.samples) != 1:
        raise AllelicError(
            f"{reader.name} has {len(reader.samples):,} samples, and a gVCF has one; make each "
            "sample's with: allelic call --gvcf"
        )
    declared = dict(_CONTIG_LINE.findall(reader.header))
    if lengths := {contig: int(length) for contig, length in declared.items() if length}:
        check_build(reader.name, list(lengths), np.array(list(lengths.values())), fasta)
    if not (index := _own_index(name, path)):
        path = scratch / f"{number}.vcf.gz"
        index = _indexed_copy(reader, path, int(fasta.lengths.max()))
    rates = read_rates(reader.header, reader.name)
    return list(declared), _Opened(reader.name, path, reader.samples[0], rates, *index)


def _own_index(name: str, path: Path) -> tuple[list[str], Checkpoints] | None:
    """The index beside a bgzipped VCF, if it is sound and ends where the file does."""
    if not path.is_file():
        return None
    check_not_truncated(name, path)
    if index := find_index(path, ".tbi", ".csi"):
        with suppress(AllelicError, EOFError):
            contigs, checkpoints = read_tabix_index(index, name)
            with closing(lines_from(path, checkpoints.end)) as rest:
                if contigs and not next(rest, b""):
                    return contigs, checkpoints
    return None


def _indexed_copy(reader: VariantReader, path: Path, longest: int) -> tuple[list[str], Checkpoints]:
    try:
        with vcf_writer(path, longest_contig=longest) as write:
            for lines in reader.lines():
                write(_BLANK_LINES.sub(b"", lines))
    except AllelicError as error:
        cause = error.__cause__
        if not isinstance(cause, OSError) or cause.errno:
            raise
        raise AllelicError(
            f"{reader.name} is out of order or has a broken record; try: bcftools sort"
        ) from error
    return read_tabix_index(find_index(path, ".tbi", ".csi") or path, reader.name)


def _source(opened: _Opened, numbers: Array, saved: Path) -> Source:
    keys, offsets, vouched = opened.checkpoints[:3]
    # Reading must start within the contig, and the bins alone tell where that begins.
    vouched[keys.searchsorted(np.arange(len(numbers)) << CONTIG_SHIFT, "right") - 1] = True
    np.r_[keys[vouched], offsets[vouched]].tofile(saved)
    ranks = numbers.argsort()[np.count_nonzero(numbers < 0) :]
    return Source(opened.name, opened.path, saved, numbers[ranks], ranks)


def _with_work(work: Work, checkpoints: Checkpoints, numbers: Array) -> Work:
    contigs = np.r_[numbers, -1][checkpoints.keys >> CONTIG_SHIFT]
    keys = (contigs << CONTIG_SHIFT) + (checkpoints.keys & POSITION_MASK) // WINDOW * WINDOW
    windows, where = np.unique(np.r_[work.windows, keys[contigs >= 0]], return_inverse=True)
    return Work(windows, np.bincount(where, np.r_[work.sizes, checkpoints.sizes()[contigs >= 0]]))


def _first_ploidy(contigs: Contigs, source: Source) -> int:
    store = Store(contigs)
    if len(source.contigs):
        origin = int(source.contigs[0]) << CONTIG_SHIFT
        for lines in _lines(source, int(source.ranks[0]) << CONTIG_SHIFT):
            _add(source, lines[: lines.find(b"\n") + 1], store, 0, origin, LAST_KEY)
            break
    return int(store.stored().rows["ploidy"].max(initial=0)) or 2


def _read(source: Source, spans: Spans, store: Store) -> None:
    after = 0
    for span in spans.tolist():
        for start, end, in_file in _stretches(source, *span):
            for lines in _lines(source, in_file):
                if _add(source, lines, store, after, start, end) == stored.PASSED:
                    break
        after = span[1]


def _stretches(source: Source, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The parts of a span that the file holds in one piece, and its own key of each one's start."""
    first, last = source.contigs.searchsorted(
        [start >> CONTIG_SHIFT, (end - 1 >> CONTIG_SHIFT) + 1]
    )
    cuts = first + 1 + np.flatnonzero(np.diff(source.ranks[first:last]) != 1)
    for low, high in pairwise([first, *cuts, last] if first < last else []):
        since = max(start, int(source.contigs[low]) << CONTIG_SHIFT)
        until = min(end, int(source.contigs[high - 1]) + 1 << CONTIG_SHIFT)
        yield since, until, (int(source.ranks[low]) << CONTIG_SHIFT) + (since & POSITION_MASK)


def _lines(source: Source, key: int) -> Iterator[bytes]:
    with source.checkpoints.open("rb", buffering=0) as file:
        saved = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    keys, offsets = np.frombuffer(saved, np.int64).reshape(2, -1)
    try:
        yield from lines_from(
            source.path, int(offsets[max(int(keys.searchsorted(key, "right")) - 1, 0)])
        )
    except EOFError:
        raise AllelicError(f"{source.name} is truncated or damaged") from None


def _add(source: Source, lines: bytes, store: Store, after: int, start: int, end: int) -> int:
    status, at = store.add(lines, after, start, end)
    if status in _PROBLEMS:
        place = b":".join(lines[at : lines.find(b"\n", at)].split()[:2]).decode(errors="replace")
        raise AllelicError(f"{source.name}, at {place}: {_PROBLEMS[status]}")
    return status
