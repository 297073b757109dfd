"""Run benchmarks: all of them, one suite, or some cases of a suite."""

import argparse
from importlib import import_module

SUITES = (
    "recognition",
    "linear",
    "alignment",
    "operators",
    "stereo",
    "pages",
    "discovery",
    "scale",
    "speed",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES)
    parser.add_argument("cases", nargs="*", help="names from the suite's CASES")
    arguments = parser.parse_args()
    for suite in [arguments.suite] if arguments.suite else SUITES:
        cases = import_module(f"benchmarks.{suite}").CASES
        if unknown := set(arguments.cases) - set(cases):
            parser.error(f"no case {', '.join(unknown)}; choose from {', '.join(cases)}")
        for name in arguments.cases or cases:
            print(f"\n{suite} {name}", flush=True)
            cases[name]()
