"""Measures how long each fault interrupts a transfer. See docs/failures.md."""

import argparse
import statistics
import sys
from functools import partial

from harness import drills
from harness.network import Network

DRILLS = {
    "black-hole": drills.black_hole,
    "one-way": lambda net: drills.black_hole(net, ("z", "upper")),
    "kill": drills.killed_transit,
    "stop": drills.stopped_transit,
    "restart": partial(drills.restarts_of_the_only_transit, times=5),
    "rolling": drills.rolling_restart,
    "reloads": drills.reloads,
    "stalled": partial(drills.stalled_readers, seconds=3),
    "harsh": drills.false_alarms,
}


def perform(drill):
    net = Network()
    try:
        return drill(net)
    finally:
        net.clear()


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench-faults", description=__doc__)
    parser.add_argument("--drill", choices=DRILLS, action="append", help="default: all")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs: give at least 1")
    print("| Drill | Measure | Median | Least | Most |\n|---|---|---:|---:|---:|")
    for name in arguments.drill or DRILLS:
        runs = [perform(DRILLS[name]) for _ in range(arguments.runs)]
        for measure in runs[0]:
            figures = [run[measure] for run in runs]
            cells = (f"{pick(figures):.4g}" for pick in (statistics.median, min, max))
            print(f"| {name} | {measure} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    sys.exit(main())
