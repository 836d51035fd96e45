"""gVCFs for the tests of ``join``."""

import allelic
from tests.calling.support import other_base, parse, random_bases

BASES = random_bases(3000, 1)
AT = 1000  # counted from 1, as are all positions here
REF, ALT = BASES[AT - 1], other_base(BASES[AT - 1])
HETEROZYGOUS, HOMOZYGOUS = "0/1:5,5,0:90,0,90,120,120,200", "1/1:0,9,0:200,27,0,200,27,200"


def make_gvcfs(case, folder, **options):
    paths = [folder / f"{bam.stem}.g.vcf.gz" for bam in case.bams]
    for bam, path in zip(case.bams, paths, strict=True):
        allelic.call(bam, reference=case.reference, output=path, gvcf=True, **options)
    return paths


def block(start, end, phreds="0,30,200", depth=10):
    genotype = "/".join("0" * phreds.count(","))
    fields = f"GT:DP:MIN_DP:PL\t{genotype}:{depth + 3}:{depth}:{phreds}"
    return f"c\t{start}\t.\t{BASES[start - 1]}\t<NON_REF>\t.\t.\tEND={end}\t{fields}"


def record(values, at=AT, ref=REF, alts=ALT, keys="GT:AD:PL", verdict="PASS", info="."):
    return f"c\t{at}\t.\t{ref}\t{alts},<NON_REF>\t.\t{verdict}\t{info}\t{keys}\t{values}"


class Written:
    """gVCFs of one contig, written line by line."""

    def __init__(self, folder):
        self.folder, self.paths, self.reference = folder, [], folder / "ref.fa"
        self.reference.write_text(f">c\n{BASES}\n")

    def add(self, *lines, name=None, header=""):
        name, path = name or f"s{len(self.paths)}", self.folder / f"{len(self.paths)}.g.vcf"
        columns = f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{name}"
        path.write_text("\n".join([f"##fileformat=VCFv4.2\n{header}{columns}", *lines, ""]))
        self.paths.append(path)

    def join(self, **options):
        output = self.folder / "joined.vcf"
        allelic.join(self.paths, reference=self.reference, output=output, **options)
        return parse(output)


def column(record, field):
    return [sample[field] for sample in record.samples]
