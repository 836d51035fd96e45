"""What EM recovers, and saved models."""

import json
from pathlib import Path

import numpy as np
import pysam
import pytest

import allelic
from allelic.calling import model_file as call_model
from allelic.calling.model import TRANSITION, TRANSVERSION
from allelic.simulate import INSTRUMENTS, simulate
from tests.calling.support import body, call_case, errors


def test_the_fit_recovers_the_simulated_rates(tmp_path):
    instrument = INSTRUMENTS["short"]._replace(optimism=3.0, damage=0.0, stutter=0.06)
    case = simulate(tmp_path, length=400_000, depth=20, instrument=instrument, heterozygosity=0.004)
    summary, records = call_case(case, tmp_path / "calls.vcf")
    [model] = summary.models
    qualities = np.array([11, 25, 37])
    assert model["base_error"][qualities] == pytest.approx(3 * 10 ** (-qualities / 10), rel=0.15)
    assert model["slip_error"][:, 0, 10].sum() == pytest.approx(0.06, rel=0.35)
    assert model["depth"] == pytest.approx(20, rel=0.05)
    snvs = [record for record in records if len(record.ref) == len(record.alts[0]) == 1]
    rate = 2 * model["snv_rate"][TRANSVERSION] + model["snv_rate"][TRANSITION]
    assert rate == pytest.approx(len(snvs) / 400_000, rel=0.25)
    assert summary.rounds[-1].change < 0.1


def test_gq_means_what_it_says(tmp_path):
    case = simulate(tmp_path, length=1_500_000, depth=4, heterozygosity=0.003, indel_share=0)
    _, records = call_case(case, tmp_path / "calls.vcf")
    with pysam.VariantFile(case.truth) as truth:
        true = {r.pos: sorted(r.samples[0].alleles) for r in truth}
    quality = np.array([int(record["GQ"]) for record in records])
    wrong = np.array([true.get(record.position) != record.genotype for record in records])
    for low, high in ((3, 7), (7, 12), (12, 20)):
        band = (low <= quality) & (quality < high)
        stated = (10 ** (-quality[band] / 10)).sum()
        assert stated > 10
        assert stated / 2 < wrong[band].sum() < stated * 2


def test_a_saved_model_gives_the_same_records(genome, genome_calls, tmp_path):
    summary, _ = call_case(genome, tmp_path / "out.vcf", model=genome.folder / "model.json")
    assert summary.rounds == ()
    assert body(tmp_path / "out.vcf") == body(genome_calls[0])


def test_a_model_of_format_1_opens_whole(genome, tmp_path):
    stored = Path(__file__).parent / "model-1.json"
    call_case(genome, tmp_path / "out.vcf", model=stored, save_model=tmp_path / "again.json")
    before, after = (
        json.loads(path.read_text())["samples"] for path in (stored, tmp_path / "again.json")
    )
    assert list(after.values()) == list(before.values())
    wrong, true = errors(genome, tmp_path / "out.vcf")
    assert wrong < 0.03 * true


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved, model: saved.update(version=2), "format version 2"),
        (lambda saved, model: saved.update(format="other"), "not a model saved by allelic call"),
        (
            lambda saved, model: saved.update(samples={"a": model, "b": model}),
            "no model for sample1",
        ),
        (lambda saved, model: model.pop("traits"), "traits is missing"),
        (lambda saved, model: model.update(base_error=[0.1]), "base_error must be 95 numbers"),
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
