"""The suite under pytest-xdist."""

import json
import os
import shlex
import sys
from collections import defaultdict
from pathlib import Path

import pytest

SUITE = ("--pyargs", "liteconform.testing.test_suite")


def verdicts(folder):
    results = json.loads(Path(folder, "results.json").read_text())["results"]
    return [(result["runtime"], result["case"], result["verdict"], result["status"]) for result in results]


def test_a_worker_stays_with_a_runtime_until_that_is_done(pytester):
    runtimes = [f"--runtime={name}" for name in ("litert", "mnn", "tflm", "one")]
    done = pytester.runpytest_subprocess(*SUITE, *runtimes, "-k", "suppression", "-n2", "-v")
    assert done.ret == 0
    order = defaultdict(list)
    for line in done.outlines:
        if line.startswith("[gw") and "test_case[" in line:
            order[line[:5]].append(line.partition("test_case[")[2].partition("-")[0])
    starts = [name for names in order.values() for last, name in zip(["", *names], names, strict=False) if name != last]
    assert len(order) == 2
    assert len(starts) in (4, 5)  # each of the four once, and the last of them shared


@pytest.mark.parametrize("sshd", [""], indirect=True)  # execnet can't take a greeting
def test_remote_workers_give_the_same_results(pytester, sshd):
    options = [*SUITE, "--runtime=mnn", "-k", "scores"]
    config = shlex.split(os.environ["LITECONFORM_SSH"])[-1]
    remote = f"2*ssh=board//ssh_config={config}//python={sys.executable}//env:LITECONFORM_CACHE={pytester.path}/cache"
    assert pytester.runpytest_subprocess(*options, "--liteconform-out=here").ret == 0
    assert pytester.runpytest_subprocess(*options, "--liteconform-out=there", "--dist=load", f"--tx={remote}").ret == 0
    assert verdicts("there") == verdicts("here") != []
    assert any(Path("cache/conversions").iterdir())
