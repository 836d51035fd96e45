"""A real scheduler and two worker processes, on loopback."""

import os
import signal

import pytest
from distributed import Client, LocalCluster

import allelic
from allelic import workers
from allelic.calling.join import plan
from allelic.cli import main
from allelic.simulate import simulate_tumour
from tests.calling.support import body, call_case

pytestmark = pytest.mark.usefixtures("tiny_shards")


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


def test_the_command_gives_the_local_records(cluster, genome, genome_calls, tmp_path):
    output = tmp_path / "out.vcf"
    words = ["call", str(genome.reads), "-f", str(genome.reference), "-o", str(output)]
    assert main([*words, "--scheduler", cluster.scheduler_address]) == 0
    assert body(output) == body(genome_calls[0])
    assert [path.name for path in tmp_path.iterdir()] == ["out.vcf"]


def test_somatic_gives_the_local_records(cluster, tmp_path):
    case = simulate_tumour(tmp_path, length=60_000, mutations=40)
    words = ["somatic", case.tumour, "--normal", case.normal, "-f", case.reference, "-o"]
    assert main([*map(str, words), str(tmp_path / "local.vcf")]) == 0
    remote = [str(tmp_path / "remote.vcf"), "--scheduler", cluster.scheduler_address]
    assert main([*map(str, words), *remote]) == 0
    assert body(tmp_path / "remote.vcf") == body(tmp_path / "local.vcf") != []


def test_a_worker_may_be_killed_midway(cluster, genome, genome_calls, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_AHEAD_ELSEWHERE", 3)
    with Client(cluster, set_as_default=False) as client:
        victim, killed = min(client.run(os.getpid).values()), []

        def kill_one(done, total):
            if done == 2:
                os.kill(victim, signal.SIGKILL)
                killed.append(total - done)

        call_case(genome, tmp_path / "out.vcf", executor=client, progress=kill_one)
    assert killed[0] > 3
    assert body(tmp_path / "out.vcf") == body(genome_calls[0])


def test_join_gives_the_local_records(cluster, cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "SHARD_BYTES", 1)
    gvcfs = [str(tmp_path / f"{number}.g.vcf") for number in range(3)]  # so they need copies
    for bam, path in zip(cohort.bams, gvcfs, strict=False):
        allelic.call(bam, reference=cohort.reference, output=path, gvcf=True)
    words = ["join", *gvcfs, "-f", str(cohort.reference), "-o"]
    assert main([*words, str(tmp_path / "local.vcf")]) == 0
    assert main([*words, str(tmp_path / "out.vcf"), "--scheduler", cluster.scheduler_address]) == 0
    assert body(tmp_path / "out.vcf") == body(tmp_path / "local.vcf") != []
