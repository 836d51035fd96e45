"""``pedigree``: the prior against its twin, then on reads."""

import re

import numpy as np
import pysam
import pytest

import allelic
from allelic.calling.calibration import survey
from allelic.calling.discovery.alleles import ALLELE, TRANSITION
from allelic.calling.discovery.haplotypes import Haplotypes
from allelic.calling.discovery.loci import LOCUS
from allelic.calling.genotypes import Likelihoods, list_hypotheses
from allelic.calling.likelihood.phase import PHASE, UNPHASED, Phases
from allelic.calling.model.variation import CLUSTERING, TYPICAL
from allelic.calling.priors.family import in_families
from allelic.calling.priors.mutation_rate import Tally, fit_mutability
from allelic.calling.priors.transmission import NEW_PER_STANDING, UNSEEN_COPY
from allelic.genetics.families import resolve_samples
from allelic.reads.reference import Reference
from allelic.reads.scan import SUBSTITUTE
from allelic.simulate import simulate
from tests.calling import family_twin, twin
from tests.calling.support import Bench, body, call_case, other_base, parse
from tests.calling.test_cohort import dosages

# The rows of a PED file, less the family; and the samples.
PEDIGREES = {
    "trio": ("son pa ma 1", "son pa ma"),
    "duo": ("girl 0 ma 2", "girl ma"),
    "father and son": ("son pa 0 1", "pa son"),
    "sibship": ("son pa ma 1,girl pa ma 2", "son girl"),
    "quartet": ("son pa ma 1,girl pa ma 2", "ma son pa girl"),
    "half siblings": ("son pa ma 1,girl pa other 2", "son girl pa ma"),
    "three generations": ("ma grandpa grandma 2,son pa ma 1", "son pa grandpa grandma"),
}


def one_locus(ploidy, logs):
    """Two SNVs side by side, each on a haplotype of its own."""
    loci, alleles = np.zeros(1, LOCUS), np.zeros(2, ALLELE)
    loci["alleles"], alleles["position"], alleles["length"] = 2, [0, 1], 1
    alleles["kind"], alleles["context"] = SUBSTITUTE, TRANSITION
    hypotheses = list_hypotheses(loci, alleles, Haplotypes(np.arange(3), np.array([0, 3])), ploidy)
    shape = ploidy.shape
    return Likelihoods(hypotheses, logs, np.ones(shape, bool), np.zeros(shape, np.float32))


@pytest.mark.parametrize("chromosome", [2, "X", "Y"])
@pytest.mark.parametrize("name", PEDIGREES)
def test_the_prior_equals_a_sum_over_every_genotype(name, chromosome, tmp_path):
    rows, samples = PEDIGREES[name][0].split(","), PEDIGREES[name][1].split()
    (tmp_path / "ped").write_text("".join(f"f {row}\n" for row in rows))
    reference = Reference("ref.fa", None, ("c",), np.array([9]))
    _, families, _ = resolve_samples(chromosome, None, tmp_path / "ped", reference, samples)
    ploidies, rng = families.ploidy.copies[0].tolist(), np.random.default_rng(len(name))
    options = [family_twin.genotypes(ploidy, 3) for ploidy in ploidies]
    logs = [-rng.exponential(9, len(each)) * (n < len(samples)) for n, each in enumerate(options)]
    urn = np.array([0.9, 0.07, 0.03])
    priors = [
        family_twin.founder_chance(g, urn, ()) for each in options[: len(samples)] for g in each
    ]
    likelihoods = one_locus(
        np.array([ploidies[: len(samples)]]), np.concatenate(logs)[: len(priors)]
    )
    found, descent = in_families(likelihoods, np.array(priors), families._replace(mutability=9.0))

    one = TYPICAL[0]["snv_rate"][TRANSITION]
    both = one * one * CLUSTERING + twin.complex_rate(TYPICAL[0], likelihoods.of.alleles)
    mutation = np.eye(3) + 9 * NEW_PER_STANDING * np.array(
        [[0, one, one], [one, 0, both], [one, both, 0]]
    )
    expected, inherited = family_twin.posteriors(
        families.pedigree.parents, ploidies, list(map(np.exp, logs)), urn, mutation, UNSEEN_COPY
    )
    for sample in (sample for sample in range(len(samples)) if ploidies[sample]):
        own = found.probabilities[likelihoods.of.first[0, sample] :][: len(options[sample])]
        assert own == pytest.approx(expected[sample], rel=1e-4)
        assert descent["inherited"][0, sample] == pytest.approx(inherited.get(sample, -1), rel=1e-4)


@pytest.mark.parametrize("swapped", [False, True])
def test_a_child_gets_the_alleles_of_one_of_a_parents_chromosomes(swapped, tmp_path):
    """The father's two SNVs are phased. The child has the first, and no reads at the other."""
    (tmp_path / "ped").write_text("f son pa ma 1\n")
    reference = Reference("ref.fa", None, ("c",), np.array([9]))
    _, families, _ = resolve_samples(2, None, tmp_path / "ped", reference, ["son", "pa", "ma"])
    loci, alleles, shape = np.zeros(2, LOCUS), np.zeros(1, ALLELE), (2, 3)
    loci["alleles"], alleles["length"], alleles["kind"] = 1, 1, SUBSTITUTE
    haplotypes = Haplotypes(np.tile([0, 1], 2), np.arange(0, 6, 2))
    hypotheses = list_hypotheses(loci, alleles, haplotypes, np.full(shape, 2))
    has, lacks, unread = [-40.0, 0, -40], [0, -40, -80], [0, 0, 0]
    logs = np.ravel([has, has, lacks, unread, has, lacks])
    likelihoods = Likelihoods(hypotheses, logs, np.ones(shape, bool), np.zeros(shape, np.float32))
    phases = Phases(np.array([[1, 1, 0], [UNPHASED, 1, 0]]), np.zeros(shape, PHASE), None, None)
    phases.cells["linked"][:, 1], phases.cells["swapped"][1, 1] = True, swapped

    def chance(**options):
        found, _ = in_families(likelihoods, np.tile([1, 1e-3, 5e-4], 6), families, **options)
        return found.calls["variant"][1, 0]

    assert chance() == pytest.approx(0.5, abs=1e-3)
    assert chance(phases=phases) == pytest.approx(0.02 if swapped else 0.98, abs=2e-3)


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trio")
    return simulate(folder, length=120_000, samples=3, children=1, depth=6, heterozygosity=0.004)


@pytest.fixture(scope="module")
def trio_calls(trio):
    return call_case(trio, trio.folder / "calls.vcf", pedigree=trio.pedigree)[1]


def test_the_child_has_far_fewer_wrong_genotypes(trio, trio_calls, tmp_path):
    def wrong(records):
        true, called, _ = dosages(trio, records)
        return (true != called)[:, 0].sum()

    assert 0 < wrong(trio_calls) < 0.7 * wrong(call_case(trio, tmp_path / "out.vcf")[1])


def test_a_child_is_phased_with_the_fathers_allele_first(trio, trio_calls):
    with pysam.VariantFile(trio.truth) as truth:
        true = {(r.pos, *r.alleles): "{}|{}".format(*r.samples[0]["GT"]) for r in truth}
    pairs = [(r, true.get((r.position, r.ref, *r.alts))) for r in trio_calls]
    pairs = [(r, phased) for r, phased in pairs if phased in ("0|1", "1|0")]
    right = [r["GT"] == phased for r, phased in pairs if r["PS"] == "1"]
    assert len(right) > 0.75 * len(pairs) > 200
    assert np.mean(right) > 0.98


def test_any_split_gives_the_same_records(trio, trio_calls, tiny_shards, tmp_path):
    call_case(trio, tmp_path / "out.vcf", pedigree=trio.pedigree, threads=2)
    assert body(tmp_path / "out.vcf") == body(trio.folder / "calls.vcf")


@pytest.mark.parametrize("saved", [False, True], ids=["fitted", "saved model"])
def test_a_contradicted_pedigree_is_refused_with_the_pair_named(trio, saved, tmp_path):
    model = tmp_path / "model.json" if saved else None
    if saved:
        call_case(trio, tmp_path / "first.vcf", save_model=model, regions="chr1:1-9")
    (tmp_path / "ped").write_text("f sample2 sample1 sample3 1 0\n")
    with pytest.raises(allelic.AllelicError, match=r"ped: sample3 is not the mother of sample2 \("):
        call_case(trio, tmp_path / "out.vcf", pedigree=tmp_path / "ped", model=model)
    assert not (tmp_path / "out.vcf").exists()


def family_calls(folder, haplotypes, *, contig="c", step=5, **options):
    """Each of a son, his father and his mother has a list of SNV positions for each chromosome."""
    files = []
    for name, own in zip(("son", "pa", "ma"), haplotypes, strict=True):
        bench = Bench(folder)
        for positions in own:
            bench.cover([(at, 1, other_base(bench.reference[at])) for at in positions], step=step)
        bench.write(name)
        sam = (folder / f"{name}.sam").read_text()
        files.append(folder / f"{name}.sam")
        files[-1].write_text(
            sam.replace("SN:c\t", f"SN:{contig}\t").replace("\tc\t", f"\t{contig}\t")
        )
    (folder / "ref.fa").write_text(f">{contig}\n{bench.reference}\n")
    (folder / "ped").write_text("f son pa ma 1 0\n")
    options |= {"reference": folder / "ref.fa", "pedigree": folder / "ped"}
    allelic.call(files, output=folder / "out.vcf", **options)
    return {record.position - 1: record for record in parse(folder / "out.vcf")}


def test_only_the_new_allele_of_a_locus_has_a_high_dnq(tmp_path):
    calls = family_calls(tmp_path, [([900, 902], [1500]), ([900], []), ([1500], [])])
    assert [(calls[at]["GT"], calls[at]["PS"]) for at in calls] == [("1|0", "1")] * 2 + [
        ("0|1", "1")
    ]
    assert [int(calls[at]["DNQ"]) > 10 for at in calls] == [False, True, False]
    assert [sample["DNQ"] for sample in calls[902].samples[1:]] == [".", "."]


@pytest.mark.parametrize("multiple", [1, 25, 1000])
def test_the_rate_of_new_mutations_is_that_of_the_run(multiple):
    """Each tally is a trio's 270 kb, in which a mutation is sure."""
    rng, expected = np.random.default_rng(multiple), 0.006
    fitted = [
        fit_mutability(
            Tally(expected, np.full(n, 1e3)) for n in rng.poisson(multiple * expected, 64)
        )
        for _ in range(40)
    ]
    assert np.median(fitted) == pytest.approx(multiple, rel=0.3)


def test_one_mutation_does_not_vouch_for_itself():
    assert fit_mutability([]) < 1.2
    assert fit_mutability([Tally(1e-5, np.array([1e9]))]) < 3


def test_dnq_follows_the_fitted_rate_and_the_calls_stay(tmp_path, monkeypatch):
    case = simulate(tmp_path, length=200_000, samples=3, children=1, mutation_rate=1e-4, seed=3)
    summary, fitted = call_case(case, tmp_path / "out.vcf", pedigree=case.pedigree)
    multiple = float(
        re.search(r"about ([\d,]+) times", summary.checks.notes[0])[1].replace(",", "")
    )
    assert multiple == pytest.approx(1e-4 / 2.4e-8, rel=0.5)
    call_case(case, tmp_path / "part.vcf", pedigree=case.pedigree, regions="chr1:1-50000")
    assert set(body(tmp_path / "part.vcf")) < set(body(tmp_path / "out.vcf"))

    monkeypatch.setattr(survey, "fit_mutability", lambda _: 1.0)
    in_blood = {
        r.position: r for r in call_case(case, tmp_path / "b.vcf", pedigree=case.pedigree)[1]
    }
    pairs = [(r, in_blood[r.position]) for r in fitted if int(r["DNQ"]) > 45]
    assert len(pairs) > 10
    for one, other in pairs:
        assert int(one["DNQ"]) - int(other["DNQ"]) == pytest.approx(
            10 * np.log10(multiple), abs=1.5
        )
        assert (other["GT"].count("1"), other.filter) == (1, "PASS")


def test_a_heterozygote_that_is_in_doubt_at_the_germlines_rate_is_still_called(tmp_path):
    site = family_calls(tmp_path, [([900], []), ([], []), ([], [])], step=14)[900]
    assert (site["GT"], site.filter) == ("0/1", "PASS")
    assert max(int(site["GQ"]), int(site["DNQ"])) < 3


def test_an_inherited_deletion_is_no_new_mutation_and_no_contradiction(tmp_path):
    sites = list(range(300, 2700, 200))
    calls = family_calls(tmp_path, [(sites,), ([],), (sites, sites)])
    assert [(each["GT"], each["DNQ"]) for each in calls.values()] == [("1/1", "0")] * len(sites)


def test_a_sons_x_is_his_mothers(tmp_path):
    calls = family_calls(tmp_path, [([500, 1500],), ([1500, 2500],), ([500], [])], ploidy="X")
    assert [record["GT"] for record in calls.values()] == ["1", "1", "0"]
    assert [int(record["DNQ"]) > 10 for record in calls.values()] == [False, True, False]


def test_an_x_that_is_called_as_an_autosome_is_left_out_of_inheritance(tmp_path):
    calls = family_calls(tmp_path, [([500],), ([],), ([500], [])], contig="chrX")
    assert (calls[500]["GT"], calls[500]["DNQ"]) == ("1/1", ".")


def test_a_human_x_takes_its_builds_ploidy(tmp_path):
    (tmp_path / "ped").write_text("f son pa ma 1\n")
    reference = Reference("ref.fa", None, ("chrX",), np.array([156_040_895]))
    ploidy, *_ = resolve_samples(2, None, tmp_path / "ped", reference, ["son", "pa", "ma"])
    assert ploidy.at(np.array([1_000_000, 9_000_000])).tolist() == [[2, 2, 2], [1, 1, 2]]


@pytest.mark.parametrize(
    ("case", "people"), [("trio", "HG001 NA12891 NA12892"), ("abo-trio", "HG002 HG003 HG004")]
)
def test_real_trios_are_mendelian(data, case, people, tmp_path):
    folder = data / "reads" / case
    (tmp_path / "ped").write_text(f"f {people} 0 0\n")
    frame = allelic.call(
        sorted(folder.glob("*.bam")), reference=folder / "ref.fa.gz", pedigree=tmp_path / "ped"
    )
    child, father, mother = (frame.filter(SAMPLE=name)["GT"].to_list() for name in people.split())
    assert len(child) > 70
    for own, his, hers in zip(child, father, mother, strict=True):
        orders = own[::2], own[::-2]
        assert "." in own + his + hers or any(a in his and b in hers for a, b in orders)
    assert frame["DNQ"].max() < 3


def test_a_mother_who_is_taken_for_the_child_is_refused(data, tmp_path):
    """She shares an allele with the father at almost every SNV here, so no pair is at fault."""
    folder = data / "reads" / "abo-trio"
    (tmp_path / "ped").write_text("f HG004 HG003 HG002 0 0\n")
    with pytest.raises(allelic.AllelicError, match="HG004 is not the child of HG003 and HG002"):
        allelic.call(
            sorted(folder.glob("*.bam")), reference=folder / "ref.fa.gz", pedigree=tmp_path / "ped"
        )
