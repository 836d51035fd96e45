"""Runs one job in a process of its own and writes what it cost to a JSON file.

It is a separate, tiny program because a child's peak memory starts from that of its parent.
"""

import json
import os
import resource
import subprocess
import sys
import time

MAXRSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024
WHO = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)


def clocks() -> tuple[float, float]:
    usages = map(resource.getrusage, WHO)
    return sum(usage.ru_utime + usage.ru_stime for usage in usages), time.perf_counter()


def main(result: str, kind: str, job: str, setup: str = "") -> None:
    namespace: dict[str, object] = {}
    exec(setup, namespace)
    cpu, wall = clocks()
    if kind == "shell":
        if failure := subprocess.run(["bash", "-o", "pipefail", "-c", job]).returncode:
            sys.exit(failure)
    else:
        exec(job, namespace)
    cpu_end, wall_end = clocks()
    peak = max(resource.getrusage(who).ru_maxrss for who in WHO) / MAXRSS_PER_MB
    with open(result, "w") as file:  # noqa: PTH123
        json.dump([cpu_end - cpu, wall_end - wall, peak], file)


if __name__ == "__main__":
    if sys.argv[1] != "--measured":
        # Start again as the child of this small process, to shed the benchmark's peak memory.
        os._exit(
            subprocess.run([sys.executable, "-P", __file__, "--measured", *sys.argv[1:]]).returncode
        )
    main(*sys.argv[2:])
