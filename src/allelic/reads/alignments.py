"""Opening a run's alignment files: their formats, samples and contigs."""

from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pysam

from allelic.errors import AllelicError
from allelic.jit.compiled import Array
from allelic.reads.bam import BamFile
from allelic.reads.buffer import Buffer, Query
from allelic.reads.groups import ReadGroup, group_lookup, read_groups
from allelic.reads.headers import Header, read_header
from allelic.reads.records import Layout
from allelic.reads.reference import Reference
from allelic.reads.spans import CONTIG_SHIFT, LAST_KEY, Spans

if TYPE_CHECKING:
    from allelic.reads.cram import CramFile

MOST_SAMPLES = 20_000  # above any cohort that is called from reads in one run
_MOST_CHECKPOINTS = 1 << 25  # for all files together; they then take half a gigabyte


class Source(NamedTuple):
    """One file, and the stretches of the run's keys in which its contigs follow the run's order."""

    file: "BamFile | CramFile"
    stretches: Spans  # of the run's keys
    shifts: Array  # what to add to a key in each stretch to get the file's key
    circles: Array  # (n, 2) the run's number and the length of each circular contig with reads
    size: int  # of the file when it was opened

    def read(self, buffer: Buffer, query: Query) -> Generator[None, None, None]:
        """Run a query that is in the run's keys, and yield at each of the buffer's pauses."""
        first = self.stretches[:, 1].searchsorted(query.start, "right")
        try:
            for index in range(first, self.stretches[:, 0].searchsorted(query.end)):
                (low, high), shift = self.stretches[index].tolist(), int(self.shifts[index])
                inside = query._replace(start=max(query.start, low), end=min(query.end, high))
                yield from self.file.read(buffer, inside.shifted(shift))
        finally:  # a file that is cut between two blocks would just seem to end
            if self.file.path.stat().st_size != self.size:
                raise AllelicError(f"{self.file.name} changed while it was being read; run again")


@dataclass(frozen=True)
class Alignments:
    """Everything needed to read any part of a run's input. It holds no open file."""

    reference: Reference
    sources: tuple[Source, ...]
    samples: tuple[str, ...]
    groups: tuple[ReadGroup, ...]  # by file
    least_mapq: int
    depth_factor: int = 1  # how many times deeper than usual a pile is left

    def with_profiles(self, profiles: Array) -> "Alignments":
        """The same input, with each group's reads given a profile. At first it is their sample."""
        firsts = np.searchsorted(
            [group.file for group in self.groups], range(len(self.sources) + 1)
        )
        sources = []
        for source, first, last in zip(self.sources, firsts, firsts[1:], strict=False):
            hashes, owners = group_lookup(self.groups[first:last], profiles[first:last].tolist())
            layout = source.file.layout._replace(group_hashes=hashes, group_owners=owners)
            sources.append(source._replace(file=replace(source.file, layout=layout)))
        return replace(self, sources=tuple(sources))


def open_alignments(
    names: Sequence[str], reference_name: str, scratch: Path, *, least_mapq: int, whole: bool
) -> Alignments:
    """Open and check the files. With ``whole``, the reference must hold every contig with reads."""
    pysam.set_verbosity(0)
    _check_file_list(names)
    fasta = Reference.open(reference_name, scratch)
    stems = Counter(Path(name).stem for name in names)
    contigs: dict[str, int] = {}
    samples: dict[str, int] = {}
    sources, groups = [], []
    for number, name in enumerate(names):
        header = read_header(name, scratch / str(number), fasta)
        size = header.path.stat().st_size
        _check_contigs(header, fasta)
        stem = Path(name).stem
        unnamed = "sample" if name == "-" else stem if stems[stem] == 1 else name
        contig_of = [
            contigs.setdefault(contig, len(contigs)) if contig in fasta.numbers else -1
            for contig in header.contigs
        ]
        groups += (own := read_groups(header, number, unnamed, samples))
        lookup = group_lookup(own, [group.sample for group in own])
        layout = Layout(number, np.array(contig_of), header.lengths, header.circular, *lookup)
        file = _open_file(header, layout, fasta, scratch)
        file = replace(file, checkpoints=file.checkpoints.at_most(_MOST_CHECKPOINTS // len(names)))
        if whole:
            _check_reads_have_reference(file, header, fasta)
        wraps = header.circular & file.checkpoints.occupied & (layout.contig_of >= 0)
        circles = np.column_stack([layout.contig_of[wraps], header.lengths[wraps]])
        sources.append(Source(file, *_stretches(layout.contig_of), circles, size))
    if len(samples) > MOST_SAMPLES:
        raise AllelicError(f"{len(samples):,} samples is past the limit of {MOST_SAMPLES:,}")
    return Alignments(
        fasta.restricted_to(list(contigs)),
        tuple(sources),
        tuple(samples),
        tuple(groups),
        least_mapq,
    )


def _check_file_list(names: Sequence[str]) -> None:
    if not names:
        raise AllelicError("no alignment file was given")
    path, times = Counter(Path(name).resolve() for name in names).most_common(1)[0]
    if times > 1:
        raise AllelicError(f"{path} is given {times} times, which would count its reads again")


def _open_file(
    header: Header, layout: Layout, fasta: Reference, scratch: Path
) -> "BamFile | CramFile":
    if not header.is_cram:
        return BamFile.open(header.name, header.path, layout, header.first_record)
    from allelic.reads.cram import CramFile

    return CramFile.open(header.name, header.path, layout, fasta.path, scratch)


def _stretches(contig_of: Array) -> tuple[Array, Array]:
    in_file = np.flatnonzero(contig_of >= 0)
    in_file = in_file[np.argsort(contig_of[in_file])]
    in_run = contig_of[in_file]
    breaks = np.flatnonzero((np.diff(in_file) != 1) | (np.diff(in_run) != 1))
    first, last = np.r_[0, breaks + 1], np.r_[breaks, len(in_run) - 1]
    stretches = np.column_stack([in_run[first], in_run[last] + 1]) << CONTIG_SHIFT
    shifts = (in_file - in_run)[first] << CONTIG_SHIFT
    # Unplaced reads come last, so that a whole run counts them.
    unplaced = LAST_KEY - (1 << CONTIG_SHIFT)
    return (
        np.vstack([stretches, [unplaced, LAST_KEY]]),
        np.r_[shifts, (len(contig_of) << CONTIG_SHIFT) - unplaced],
    )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")


def _check_contigs(header: Header, fasta: Reference) -> None:
    if len(set(header.contigs)) < len(header.contigs):
        [(repeated, _)] = Counter(header.contigs).most_common(1)
        raise AllelicError(f"{header.name} lists {repeated} twice in its header")
    check_build(header.name, header.contigs, header.lengths, fasta)


def check_build(name: str, contigs: Sequence[str], lengths: Array, fasta: Reference) -> None:
    """Refuse a file whose header does not fit the reference."""
    numbers = np.array([fasta.numbers.get(contig, -1) for contig in contigs])
    if (numbers < 0).all():
        raise missing_contigs(name, contigs, fasta)
    for contig in np.flatnonzero((numbers >= 0) & (fasta.lengths[numbers] != lengths))[:1]:
        raise AllelicError(
            f"{contigs[contig]} has {lengths[contig]:,} bases in {name} but "
            f"{fasta.lengths[numbers[contig]]:,} in {fasta.name}: they are probably different "
            "builds; give `reference` the FASTA that the reads were aligned to"
        )


def _check_reads_have_reference(
    file: "BamFile | CramFile", header: Header, fasta: Reference
) -> None:
    lacking = np.flatnonzero(file.checkpoints.occupied & (file.layout.contig_of < 0))
    if len(lacking):
        raise missing_contigs(header.name, [header.contigs[contig] for contig in lacking], fasta)


def missing_contigs(name: str, contigs: Sequence[str], fasta: Reference) -> AllelicError:
    renamed = any({f"chr{c}", c.removeprefix("chr")} & fasta.numbers.keys() for c in contigs)
    return AllelicError(
        f"{name} is aligned to {_listed(contigs)}, but {fasta.name} has {_listed(fasta.contigs)}: "
        + ("the names differ by 'chr'; " if renamed else "")
        + "give `reference` the FASTA that the reads were aligned to, or `regions` the contigs "
        "that both have"
    )
