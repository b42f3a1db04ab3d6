"""The table of nbdt_experiment.sh, from `score`'s JSON on standard input."""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

arms, records = defaultdict(list), json.load(sys.stdin)
for record in records:
    name = record["run"].split("/")[0]
    last = json.loads(Path(f"{name}.json").read_text())[-1]
    arms[name.split("-")[0]].append((last["accuracy"], last["tree_accuracy"], record["value"]))

print("| model | accuracy | tree accuracy | V2.1 of CAM |\n|---|---|---|---|")
for arm in ("head", "control", "nbdt"):
    cells = [
        f"{seeds.mean():.2f}"
        + (f" ({seeds.min():.1f} to {seeds.max():.1f})" if len(seeds) > 1 else "")
        for seeds in np.array(arms[arm]).T
    ]
    print(f"| {arm} | {' | '.join(cells)} |")
print(f"| centre baseline | | | {records[0]['center']:.2f} |")
