"""Check that Kiln gives the results of PyTorch, onnxruntime and scikit-learn. It fails on a miss."""

import argparse
import tempfile
import warnings
from pathlib import Path

from bench import kiln
from bench.checks import exported, tables, training
from bench.table import markdown, say

CHECKS = {"training": training, "exported": exported, "tables": tables}


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.checks", description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"of: {', '.join(CHECKS)} (all)")
    parser.add_argument("--device", action="append", help="to train on; may be repeated (cpu and reference)")
    args = parser.parse_args()
    if unknown := set(args.checks) - set(CHECKS):
        parser.error(f"there is no check {', '.join(sorted(unknown))}")

    warnings.filterwarnings("ignore", "Using padding=.same. with even kernel")  # that it is slow
    misses = 0
    for name in args.checks or CHECKS:
        with tempfile.TemporaryDirectory() as scratch:
            verdicts = list(CHECKS[name].check(Path(scratch), args.device or ["cpu", "reference"]))
        rows = [[v.case, *v.figures.values(), "ok" if v.passed else "MISSED"] for v in verdicts]
        head = ["Case", *(f"{figure}:" for figure in verdicts[0].figures), "Verdict"]
        print(f"{CHECKS[name].__doc__}\n\n{markdown(head, rows)}\n", flush=True)
        misses += sum(not v.passed for v in verdicts)
    say(f"{misses} missed." if misses else "All agree.")
    return int(misses > 0)


kiln.exit_with(main)
