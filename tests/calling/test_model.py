"""What EM recovers, and saved models."""

import json
from pathlib import Path

import numpy as np
import pysam
import pytest

import allelic
from allelic.calling.discovery.alleles import TRANSITION, TRANSVERSION
from allelic.calling.model import saved as call_model
from allelic.calling.model.variation import TYPICAL, VARIATION
from allelic.simulate import INSTRUMENTS, simulate
from tests.calling.support import body, call_case, errors


def test_the_fit_recovers_the_simulated_rates(tmp_path):
    instrument = INSTRUMENTS["short"]._replace(optimism=3.0, damage=0.0, stutter=0.06)
    case = simulate(tmp_path, length=400_000, depth=20, instrument=instrument, heterozygosity=0.004)
    summary, records = call_case(case, tmp_path / "calls.vcf")
    [profile], [library], [variation] = summary.model[:3]
    qualities = np.array([11, 25, 37])
    assert profile["base_error"][qualities] == pytest.approx(3 * 10 ** (-qualities / 10), rel=0.15)
    assert profile["stutter"][:, 0, 10].sum() == pytest.approx(0.06, rel=0.35)
    assert library["depth"] == pytest.approx(20, rel=0.05)
    snvs = [record for record in records if len(record.ref) == len(record.alts[0]) == 1]
    rate = 2 * variation["snv_rate"][TRANSVERSION] + variation["snv_rate"][TRANSITION]
    assert rate == pytest.approx(len(snvs) / 400_000, rel=0.25)
    assert summary.rounds[-1].change < 0.1


@pytest.mark.parametrize(("instrument", "fitted"), [("short", 0.01), ("hifi", 0)])
def test_damage_is_told_from_misreading_where_there_are_mates(tmp_path, instrument, fitted):
    case = simulate(tmp_path, instrument=INSTRUMENTS[instrument]._replace(deamination=0.01))
    summary, _ = call_case(case, tmp_path / "calls.vcf")
    [profile], expected = summary.model.profiles, np.zeros((4, 4))
    expected["ACGT".index("C"), "ACGT".index("T")] = fitted
    damage = profile["damage"].reshape(4, 4, 4, 4).mean(axis=(0, 2))
    assert damage == pytest.approx(expected, rel=0.1, abs=1e-6)
    assert (profile["base_error"][37] < 5e-4) == bool(fitted)


def test_a_model_of_format_2_opens(genome, genome_calls, tmp_path):
    saved = json.loads((genome.folder / "model.json").read_text()) | {"version": 2}
    del saved["samples"]["sample1"]["contamination"]
    for name in ("damage", "damaged", "run_scatter"):
        del saved["samples"]["sample1"]["read_groups"][0][name]
    (tmp_path / "model.json").write_text(json.dumps(saved))
    call_case(genome, tmp_path / "out.vcf", model=tmp_path / "model.json")
    assert body(tmp_path / "out.vcf") == body(genome_calls[0])


def test_gq_means_what_it_says(tmp_path):
    case = simulate(tmp_path, length=1_500_000, depth=4, heterozygosity=0.003, indel_share=0)
    _, records = call_case(case, tmp_path / "calls.vcf")
    with pysam.VariantFile(case.truth) as truth:
        true = {r.pos: sorted(r.samples[0].alleles) for r in truth}
    quality = np.array([int(record["GQ"]) for record in records])
    wrong = np.array([true.get(record.position) != record.genotype for record in records])
    for low, high, factor in ((3, 7, 1.5), (7, 12, 1.5), (10, 20, 1.5), (12, 20, 2)):
        band = (low <= quality) & (quality < high)
        stated = (10 ** (-quality[band] / 10)).sum()
        assert stated > 10
        assert stated / factor < wrong[band].sum() < stated * factor


def test_a_saved_model_gives_the_same_records(genome, genome_calls, tmp_path):
    summary, _ = call_case(genome, tmp_path / "out.vcf", model=genome.folder / "model.json")
    assert summary.rounds == ()
    assert body(tmp_path / "out.vcf") == body(genome_calls[0])


@pytest.mark.parametrize("which", ["in the tests", "as released"])
def test_a_model_of_format_1_opens_whole(genome, tmp_path, request, which):
    stored = Path(__file__).parent / "model-1.json"
    if which == "as released":
        stored = request.getfixturevalue("data").parent / "released" / "call-model-1.json"
    call_case(genome, tmp_path / "out.vcf", model=stored, save_model=tmp_path / "again.json")
    before, after = (json.loads(path.read_text()) for path in (stored, tmp_path / "again.json"))
    assert (before["version"], after["version"]) == (1, 3)
    [before], [after] = before["samples"].values(), after["samples"].values()
    after |= after["read_groups"][0]
    for name in before.keys() - {"artefact_odds"}:
        assert (
            after[name.replace("slip_error", "stutter").replace("slip", "stutter")] == before[name]
        )
    # The odds were against the sample's own variants, and the rates are against a typical genome's.
    as_often = np.array(before["artefact_odds"])[1, 1:] * before["indel_rate"]
    rates = np.array(after["artefact_rate"])[1, [1, 2, 4, 5, 8, 9, 10]]
    assert rates * TYPICAL["indel_rate"] == pytest.approx(as_often)
    wrong, true = errors(genome, tmp_path / "out.vcf")
    assert wrong < 0.03 * true


@pytest.mark.parametrize("which", ["genome", "cohort"])
def test_no_rate_of_variation_changes_a_pl(which, request, tmp_path):
    case, path = request.getfixturevalue(which), tmp_path / "model.json"
    _, before = call_case(case, tmp_path / "before.vcf", save_model=path)
    saved = json.loads(path.read_text())
    for sample in saved["samples"].values():
        for name in VARIATION.declared:
            sample[name] = (
                0.5
                if name in ("homozygous", "inbreeding", "patchiness")
                else np.divide(sample[name], 100).tolist()
            )
    path.write_text(json.dumps(saved))
    _, after = call_case(case, tmp_path / "after.vcf", model=path)
    before, after = (
        {(r.contig, r.position, r.ref, *r.alts): r for r in each} for each in (before, after)
    )
    both = before.keys() & after.keys()
    assert len(both) > 0.5 * len(before)
    assert sum(before[site].quality != after[site].quality for site in both) > 0.5 * len(both)
    for site in both:
        assert [s["PL"] for s in before[site].samples] == [s["PL"] for s in after[site].samples]


@pytest.mark.parametrize("files", [1, 2])
def test_a_sample_may_mix_short_and_long_reads(tmp_path, files):
    """Lanes that are alike share a profile, and each instrument has the rates that it has alone."""
    options = {"length": 100_000, "heterozygosity": 0.003, "depth": 8}
    cases = [simulate(tmp_path / name, instrument=name, **options) for name in ("short", "ont")]
    alone = [call_case(case, case.folder / "calls.vcf")[0].model.profiles[0] for case in cases]
    bams = [tmp_path / "short.bam", tmp_path / "ont.bam"]
    for case, bam, lanes in zip(cases, bams, (["a", "b", "c"], ["ont"]), strict=True):
        with pysam.AlignmentFile(case.reads) as reads:
            header = reads.header.to_dict() | {"RG": [{"ID": lane, "SM": "s"} for lane in lanes]}
            with pysam.AlignmentFile(bam, "wb", header=header) as out:
                for read in reads:
                    read.set_tag("RG", lanes[read.reference_start % len(lanes)])
                    read.query_name = bam.stem + read.query_name
                    out.write(read)
    if files == 1:
        pysam.merge("-o", str(tmp_path / "both.bam"), *map(str, bams))
        bams = [tmp_path / "both.bam"]

    output, saved = tmp_path / "calls.vcf", tmp_path / "model.json"
    allelic.call(bams, reference=cases[0].reference, output=output, save_model=saved)
    profiles = sorted(
        json.loads(saved.read_text())["samples"]["s"]["read_groups"], key=lambda p: p["ids"]
    )
    assert [profile["ids"] for profile in profiles] == [["a", "b", "c"], ["ont"]]
    for profile, expected in zip(profiles, alone, strict=True):
        assert profile["gap_error"] == pytest.approx(expected["gap_error"], rel=0.5)
    assert profiles[1]["gap_error"][1] > 100 * profiles[0]["gap_error"][1]
    assert errors(cases[0], output)[0] < min(errors(c, c.folder / "calls.vcf")[0] for c in cases)
    allelic.call(
        bams[::-1], reference=cases[0].reference, output=tmp_path / "again.vcf", model=saved
    )
    assert [line.split("\t")[:5] for line in body(tmp_path / "again.vcf")] == [
        line.split("\t")[:5] for line in body(output)
    ]


def test_narrow_windows_of_deep_reads_give_their_true_depth(tmp_path, monkeypatch):
    monkeypatch.setattr("allelic.calling.calibration.em._LEAST_BASES", 1_000_000)
    case = simulate(tmp_path, length=20_000, depth=400, heterozygosity=0)
    summary, _ = call_case(case, tmp_path / "calls.vcf")
    assert summary.model.libraries["depth"][0] == pytest.approx(400, rel=0.15)


@pytest.mark.parametrize("depth", [0.05, 0.3, 1])
def test_shallow_reads_leave_the_priors_and_give_their_true_depth(tmp_path, depth):
    case = simulate(tmp_path, length=2_000_000, depth=depth)
    model = call_case(case, tmp_path / "calls.vcf")[0].model
    assert model.libraries["depth"][0] == pytest.approx(depth, rel=0.1)
    assert 0.25 < model.variation["homozygous"][0] < 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved, model: saved.update(version=4), "format version 4"),
        (
            lambda saved, model: saved.update(format="other"),
            "not a model saved by allelic call",
        ),
        (
            lambda saved, model: saved.update(samples={"a": model, "b": model}),
            "no model for sample1",
        ),
        (lambda saved, model: model.pop("traits"), "traits is missing"),
        (
            lambda saved, model: model["read_groups"][0].update(base_error=[0.1]),
            "base_error must be 95 numbers",
        ),
        (lambda saved, model: model.update(homozygous=float("nan")), "homozygous must be"),
        (lambda saved, model: model.update(depth=-1), "depth must be"),
    ],
)
def test_a_bad_model_is_named(genome, genome_calls, tmp_path, change, message):
    saved = json.loads((genome.folder / "model.json").read_text())
    change(saved, saved["samples"]["sample1"])
    (tmp_path / "bad.json").write_text(json.dumps(saved))
    with pytest.raises(allelic.AllelicError, match=message):
        call_case(genome, tmp_path / "out.vcf", model=tmp_path / "bad.json")
    assert not (tmp_path / "out.vcf").exists()


def test_a_model_past_the_size_limit_is_refused_unread(genome, tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(call_model.LARGEST_FILE + 1)
    with pytest.raises(allelic.AllelicError, match="past the limit"):
        call_case(genome, tmp_path / "out.vcf", model=tmp_path / "huge.json")
