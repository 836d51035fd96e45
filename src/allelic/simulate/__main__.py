"""Write a case folder: aligned reads, their reference, and the true variants."""

import argparse
import sys

from allelic.errors import AllelicError
from allelic.simulate import INSTRUMENTS, simulate

OPTIONS = {
    "length": "bases in the whole reference",
    "contigs": "equal contigs that share those bases",
    "depth": "mean depth of each sample",
    "instrument": ", ".join(INSTRUMENTS),
    "amplicons": "sequence only this many 250 bp targets",
    "primers": "their ends are primers, which show the reference",
    "ploidy": "copies of the genome in each sample",
    "heterozygosity": "chance that two copies differ at a base",
    "indel_share": "share of the variants that are indels",
    "complex_share": "share of the variants that replace up to 25 bases at once",
    "paralogs": "copies of 600 bases, 3%% diverged, that the reference lacks",
    "paralog_mapq": "the MAPQ of their reads",
    "mixture": "share of the fragments that comes from another individual",
    "samples": "size of the cohort",
    "children": "how many of the samples are the offspring of two others",
    "mutation_rate": "new SNVs for each base of a child",
    "inbreeding": "inbreeding coefficient F",
    "populations": "populations that the samples come from in turn",
    "fst": "how far the populations' frequencies have drifted apart",
    "seed": "the same seed gives the same files",
}

parser = argparse.ArgumentParser(prog="python -m allelic.simulate", description=__doc__)
parser.add_argument("folder")
for name, default in (simulate.__kwdefaults__ or {}).items():
    flag, text = f"--{name.replace('_', '-')}", f"{OPTIONS[name]} (default: {default})"
    if default is False:
        parser.add_argument(flag, action="store_true", help=OPTIONS[name])
    else:
        parser.add_argument(flag, type=type(default), default=default, help=text)
try:
    simulate(**vars(parser.parse_args()))
except (AllelicError, OSError) as error:
    sys.exit(f"allelic.simulate: {error}")
