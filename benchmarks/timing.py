"""Timing whole commands, with the start-up apart from the cost of each further image."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))  # for the slow references in tests/


def data(name):
    if "XAIWSOL_DATA" not in os.environ:
        sys.exit("Set XAIWSOL_DATA to the folder of real data; docs/speed.md says what it holds.")
    return Path(os.environ["XAIWSOL_DATA"]).resolve() / name


class Finished(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory
    output: str


def python(*words):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONWARNINGS": "ignore"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, words)], stdout=output, stderr=errors, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(errors.read())
        return Finished(seconds, usage.ru_maxrss / 1024, output.read())


def xaiwsol(workspace, *words):
    return python("-m", "xaiwsol", *(() if "-w" in words else ("-w", workspace)), *words)


class Cost(NamedTuple):
    each: float
    start: float
    megabytes: float

    def __str__(self):
        return (
            f"{1000 * self.each:8.1f} ms an image, {self.start:5.1f} s start-up, "
            f"{self.megabytes:5.0f} MB"
        )


def cost(run, few, many):
    """`run(count)` handles that many images, with its set-up."""
    short, long = min(run(few), run(few)), run(many)  # the first may find cold caches
    each = (long.seconds - short.seconds) / (many - few)
    return Cost(each, short.seconds - few * each, long.megabytes)
