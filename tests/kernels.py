"""Lists the kernels that each job uses. ``python -m tests.kernels`` rewrites ``kernels.json``."""

import json
import shlex
import sys
import tempfile
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import pysam
from numba.core.registry import CPUDispatcher

from allelic.cli import main
from allelic.jit.signatures import LIST, name_of, spelled
from allelic.simulate import simulate, simulate_tumour

EXAMPLES = shlex.quote(str(Path(__file__).parents[1] / "examples"))
ONE, TRIO = "one/reads.bam -f one/ref.fa", "trio/bams/sample{}.bam -f trio/ref.fa"
# A first run compiles its own command's job. The last job is there for ``allelic compile``.
JOBS = {
    "call": [f"call {ONE} -o out.vcf.gz"],
    "count": [f"count {ONE} -o out.tsv"],
    "somatic": ["somatic pair/tumour.bam --normal pair/normal.bam -f pair/ref.fa -o out.vcf.gz"],
    "join": ["join 1.g.vcf.gz 2.g.vcf.gz 3.g.vcf.gz -f trio/ref.fa -o cohort.vcf.gz"],
    "others": [
        f"call {ONE} --gvcf -Q 13 -o out.vcf",
        f"call {ONE} --sites one/truth.vcf.gz -o out.vcf",
        f"call {EXAMPLES}/reads.bam -f {EXAMPLES}/ref.fa --explain chr1:24",
        "call one.cram -f one/ref.fa -o out.vcf",
        f"call {TRIO.format('1.bam trio/bams/sample2.bam trio/bams/sample3')} -o out.vcf"
        " --pedigree trio/family.ped",
        "call pool/reads.bam -f pool/ref.fa --ploidy pool --consensus out.fa -o out.vcf",
        "call pile/reads.bam -f pile/ref.fa -o out.vcf",
        "call ont/reads.bam -f ont/ref.fa -o out.vcf",
        f"count {ONE} --all -o out.tsv",
        f"count {ONE} --sites one/truth.vcf.gz -o out.tsv",
        "freq cohort.vcf.gz -o out.tsv",
        f"freq haplotypes {EXAMPLES}/donors.csv -o out.csv --pairs pairs.csv",
    ],
}


def make_inputs():
    simulate("one", length=20_000, heterozygosity=0.01)
    simulate("trio", length=10_000, samples=3, children=1, heterozygosity=0.01)
    simulate("pool", length=3000, ploidy=1, mixture=0.2, depth=200, amplicons=10, primers=True)
    simulate("pile", length=1200, depth=3000, paralogs=2, paralog_mapq=0)
    simulate(
        "ont", length=60_000, depth=12, instrument="ont", heterozygosity=0.005, indel_share=0.5
    )
    simulate_tumour("pair", length=20_000, mutations=20)
    pysam.view("-C", "-T", "one/ref.fa", "-o", "one.cram", "one/reads.bam", catch_stdout=False)
    for sample in (1, 2, 3):
        assert main(f"call {TRIO.format(sample)} --gvcf -o {sample}.g.vcf.gz".split()) == 0


@contextmanager
def recording(used):
    """Put a spy in the place of every kernel, in every module that names it."""

    def spy(kernel):
        def call(*arguments):
            name = name_of(kernel.py_func.__module__, kernel.py_func.__name__)
            used.setdefault((name, tuple(map(kernel.typeof_pyval, arguments))))
            return kernel(*arguments)

        return call

    kernels = [
        (module, name, value)
        for key, module in list(sys.modules.items())
        if key.startswith("allelic.")
        for name, value in vars(module).items()
        if isinstance(value, CPUDispatcher) and value.targetoptions.get("nogil")
    ]
    for module, name, kernel in kernels:
        setattr(module, name, spy(kernel))
    try:
        yield
    finally:
        for module, name, kernel in kernels:
            setattr(module, name, kernel)


def used_kernels(folder):
    """The text of ``kernels.json``, with a line for each kernel."""
    jobs, seen = {}, set()
    with chdir(folder), redirect_stderr(StringIO()), redirect_stdout(StringIO()):
        make_inputs()
        for job, commands in JOBS.items():
            used = {}
            for words in map(shlex.split, commands):
                assert main(words) == 0, words  # which imports and compiles all that it needs
                with recording(used):
                    main([*words, "--threads", "1"] if words[0] != "freq" else words)
            lines = [json.dumps([name, *map(spelled, types)]) for name, types in used]
            jobs[job] = [line for line in lines if job != "others" or line not in seen]
            seen.update(lines)
    blocks = (f'"{job}": [\n' + ",\n".join(lines) + "\n]" for job, lines in jobs.items())
    return "{" + ",\n".join(blocks) + "}\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        LIST.write_text(used_kernels(scratch))
