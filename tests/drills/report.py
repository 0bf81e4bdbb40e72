"""The command line and the table of a benchmark made of drills."""

import argparse
import statistics

from harness.network import Network


def perform(drill):
    net = Network()
    try:
        return drill(net)
    finally:
        net.clear()


def main(program, description, drills):
    """Each drill takes an empty network, and returns its figures by name."""
    parser = argparse.ArgumentParser(prog=program, description=description)
    parser.add_argument("--drill", choices=drills, action="append", help="default: all")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs: give at least 1")
    print("| Drill | Measure | Median | Least | Most |\n|---|---|---:|---:|---:|")
    for name in arguments.drill or drills:
        runs = [perform(drills[name]) for _ in range(arguments.runs)]
        for measure in runs[0]:
            figures = [run[measure] for run in runs]
            cells = (f"{pick(figures):.4g}" for pick in (statistics.median, min, max))
            print(f"| {name} | {measure} | {' | '.join(cells)} |", flush=True)
