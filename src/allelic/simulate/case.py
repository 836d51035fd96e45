"""Simulates a case and writes its folder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pysam

from allelic.errors import UsageError
from allelic.files.output import StrPath
from allelic.simulate.family import with_children
from allelic.simulate.genome import Bytes, Genome, Ints, random_genome
from allelic.simulate.instruments import INSTRUMENTS, Instrument
from allelic.simulate.paralogs import PARALOG_LENGTH, paralog_sites, paralogous
from allelic.simulate.sam import READ_GROUP
from allelic.simulate.sequencer import Source, sequence, shotgun
from allelic.simulate.variation import Cohort, as_edits, random_cohort, trimmed

AMPLICON_LENGTH, PRIMER_LENGTH = 250, 22
SHORTEST_CONTIG = 100
TRUTH_HEADER = """\
##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency among the simulated samples">
##INFO=<ID=PAF,Number=1,Type=Float,Description="ALT frequency in the ancestral population">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"""


@dataclass(frozen=True)
class Case:
    """The files of a case folder, simulated or not."""

    folder: Path

    @property
    def bams(self) -> list[Path]:
        """Every sample's reads: those in ``bams/`` for a cohort, else ``reads.bam``."""
        return sorted(self.folder.glob("bams/*.bam")) or [self.reads]

    @property
    def reads(self) -> Path:
        return self.folder / "reads.bam"

    @property
    def reference(self) -> Path:
        zipped = self.folder / "ref.fa.gz"
        return zipped if zipped.exists() else self.folder / "ref.fa"

    @property
    def truth(self) -> Path:
        return self.folder / "truth.vcf.gz"

    @property
    def confident(self) -> Path:
        return self.folder / "confident.bed"

    @property
    def groups(self) -> Path:
        """A cohort's table of samples and their populations."""
        return self.folder / "groups.tsv"

    @property
    def tumour(self) -> Path:
        return self.folder / "tumour.bam"

    @property
    def normal(self) -> Path:
        return self.folder / "normal.bam"

    @property
    def germline(self) -> Path:
        return self.folder / "germline.vcf.gz"

    @property
    def pedigree(self) -> Path:
        return self.folder / "family.ped"


def simulate(
    folder: StrPath,
    *,
    length: int = 100_000,
    contigs: int = 1,
    depth: float = 30.0,
    instrument: str | Instrument = "short",
    amplicons: int = 0,
    primers: bool = False,
    ploidy: int = 2,
    heterozygosity: float = 1e-3,
    indel_share: float = 0.15,
    complex_share: float = 0.0,
    paralogs: int = 0,
    paralog_mapq: int = 60,
    mixture: float = 0.0,
    samples: int = 1,
    children: int = 0,
    mutation_rate: float = 0.0,
    inbreeding: float = 0.0,
    populations: int = 1,
    fst: float = 0.1,
    seed: int = 1,
) -> Case:
    """Write a case into ``folder``. Contigs are ``chr1``, ...; samples are ``sample1``, ...

    A seed gives the same reference and truth at any depth and on any instrument. With
    ``amplicons``, that many evenly spaced targets each get ``depth`` fragments, and they alone
    are confident. With ``primers``, their ends show the reference whatever the sample has, and
    are listed in ``primers.bed``. ``mixture`` is the share of each sample's fragments that comes
    from one more individual, whose genotypes are in ``other.vcf.gz``. The first
    ``children`` samples are the offspring of the next two, as ``family.ped`` says, and have new
    SNVs at the ``mutation_rate`` for each base.
    """
    machine = INSTRUMENTS.get(instrument) if isinstance(instrument, str) else instrument
    if machine is None:
        raise UsageError(f"the instrument must be one of: {', '.join(INSTRUMENTS)}")
    if min(contigs, ploidy, samples, populations) < 1 or min(depth, amplicons, paralogs, seed) < 0:
        raise UsageError("counts must be positive, and the depth and the seed not negative")
    shares = heterozygosity, indel_share, complex_share, mixture, inbreeding, fst
    if not all(0 <= share <= 1 for share in shares):
        raise UsageError("shares, heterozygosity, mixture, inbreeding and fst lie between 0 and 1")
    if children and (ploidy != 2 or not 0 < children <= samples - 2 or not 0 <= mutation_rate < 1):
        raise UsageError("children need two more samples, a ploidy of 2 and a rate from 0 to 1")
    if length < max(
        contigs * SHORTEST_CONTIG, amplicons * AMPLICON_LENGTH, paralogs * PARALOG_LENGTH
    ):
        raise UsageError(f"{length:,} bases are too few for so many contigs, amplicons or paralogs")
    case, rng = Case(Path(folder)), np.random.default_rng(seed)
    if case.reference.exists() or case.reads.exists():
        raise UsageError(f"{folder} already holds a case; name another folder")

    genome = random_genome(rng, length, contigs)
    population = np.arange(samples + (mixture > 0)) % populations
    cohort = random_cohort(
        rng,
        genome,
        population=population,
        ploidy=ploidy,
        heterozygosity=heterozygosity,
        indel_share=indel_share,
        complex_share=complex_share,
        inbreeding=inbreeding,
        fst=fst,
    )
    if children:
        cohort = with_children(rng, genome, cohort, children, mutation_rate)
    names = [f"sample{number:0{len(str(samples))}}" for number in range(1, samples + 1)]
    targets = targets_of(genome, amplicons)
    (case.folder / "bams" if samples > 1 else case.folder).mkdir(parents=True, exist_ok=True)
    write_reference(case.reference, genome)
    write_truth(case.truth, genome, cohort._replace(genotypes=cohort.genotypes[:, :samples]), names)
    if mixture:
        other = cohort._replace(genotypes=cohort.genotypes[:, samples:])
        write_truth(case.folder / "other.vcf.gz", genome, other, ["other"])
    if primers:
        ends = targets.ravel()[:, None] + np.tile(
            [[0, PRIMER_LENGTH], [-PRIMER_LENGTH, 0]], (len(targets), 1)
        )
        write_bed(case.folder / "primers.bed", genome, ends)
    write_bed(case.confident, genome, targets)
    if samples > 1:
        rows = (f"{name}\tpop{index + 1}\n" for name, index in zip(names, population, strict=False))
        case.groups.write_text("sample\tpopulation\n" + "".join(rows))
    if children:
        father, mother = names[children : children + 2]
        family = [f"{father}\t0\t0\t1", f"{mother}\t0\t0\t2"]
        family += [f"{child}\t{father}\t{mother}\t0" for child in names[:children]]
        case.pedigree.write_text("".join(f"family\t{row}\t0\n" for row in family))

    edits, amplified = as_edits(cohort.sites), np.repeat(targets, round(depth), axis=0)
    copies = paralog_sites(rng, genome, paralogs) if paralogs else None
    for index, name in enumerate(names):
        fragments = amplified if amplicons else shotgun(rng, genome, machine, depth)
        is_other = (
            rng.random(len(fragments)) < mixture if mixture else np.zeros(len(fragments), bool)
        )
        sources = [
            Source(edits, cohort.genotypes[:, who], fragments[chosen], 60, PRIMER_LENGTH * primers)
            for who, chosen in ((index, ~is_other), (-1, is_other))
        ]
        sources += [paralogous(*copies, fragments, paralog_mapq)] if copies else []
        lines = sequence(rng, genome, sources, machine)
        path = case.folder / "bams" / f"{name}.bam" if samples > 1 else case.reads
        write_bam(path, genome, name, lines)
    return case


def _contigs(genome: Genome) -> Iterator[tuple[str, int, int]]:
    for number, (start, end) in enumerate(pairwise(genome.bounds.tolist()), 1):
        yield f"chr{number}", start, end


def targets_of(genome: Genome, amplicons: int) -> Ints:
    """The spans that get reads: the amplicons, or else the whole contigs."""
    if not amplicons:
        return np.column_stack([genome.bounds[:-1], genome.bounds[1:]])
    middles = ((np.arange(amplicons) + 0.5) * len(genome.bases) / amplicons).astype(np.int64)
    contigs = genome.contig_of(middles)[:, None]
    spans = middles[:, None] + np.array([-1, 1]) * (AMPLICON_LENGTH // 2)
    return np.asarray(np.clip(spans, genome.bounds[contigs], genome.bounds[contigs + 1]))


def write_reference(path: Path, genome: Genome) -> None:
    bases = genome.bases.tobytes().decode()
    with path.open("w") as file:
        for name, start, end in _contigs(genome):
            file.write(f">{name}\n")
            file.writelines(f"{bases[at : min(at + 60, end)]}\n" for at in range(start, end, 60))
    pysam.faidx(str(path))


def write_bed(path: Path, genome: Genome, spans: Ints) -> None:
    contigs = genome.contig_of(spans[:, 0])
    rows = zip(contigs, spans - genome.bounds[contigs, None], strict=True)
    path.write_text("".join(f"chr{contig + 1}\t{start}\t{end}\n" for contig, (start, end) in rows))


def write_truth(path: Path, genome: Genome, cohort: Cohort, names: list[str]) -> None:
    contigs = genome.contig_of(np.array([site.position for site in cohort.sites], np.int64))
    with path.with_suffix("").open("w") as file:
        file.write("##fileformat=VCFv4.2\n")
        for name, start, end in _contigs(genome):
            file.write(f"##contig=<ID={name},length={end - start}>\n")
        file.write(TRUTH_HEADER + "\t".join(names) + "\n")
        for contig, site, frequency, genotypes in zip(contigs, *cohort, strict=True):
            present = np.union1d(genotypes, 0)
            if len(present) == 1:
                continue
            ref, *alts = map(bytes.decode, trimmed([site.alleles[index] for index in present]))
            renumbered = np.searchsorted(present, genotypes)
            shares = np.bincount(renumbered.ravel())[1:] / renumbered.size
            info = f"AF={','.join(f'{share:.6g}' for share in shares)};PAF={frequency:.6g}"
            calls = "\t".join("|".join(map(str, genotype)) for genotype in renumbered.tolist())
            place = f"chr{contig + 1}\t{site.position - genome.bounds[contig] + 1}"
            file.write(f"{place}\t.\t{ref}\t{','.join(alts)}\t.\tPASS\t{info}\tGT\t{calls}\n")
    pysam.tabix_index(str(path.with_suffix("")), preset="vcf", force=True)


def write_bam(path: Path, genome: Genome, sample: str, lines: Iterable[Bytes]) -> None:
    unsorted = path.with_suffix(".sam")
    header = [f"@SQ\tSN:{name}\tLN:{end - start}\n" for name, start, end in _contigs(genome)]
    try:
        with unsorted.open("wb") as file:
            file.write("".join([*header, f"@RG\tID:{READ_GROUP}\tSM:{sample}\n"]).encode())
            file.writelines(text.data for text in lines)
        pysam.sort("--no-PG", "-l", "3", "-o", str(path), str(unsorted))
    finally:
        unsorted.unlink(missing_ok=True)
    pysam.index(str(path))
