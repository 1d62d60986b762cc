"""The peer's half of a race: bench/race.py asks for each round on standard input."""

import argparse
import json
import sys
from collections.abc import Callable

Round = Callable[[int], dict[str, float]]  # gives "seconds" and more; round 0 may be a short one


def parser(description: str | None, peers: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--serve", action="store_true", help="run the rounds named on standard input, not five")
    return parser


def serve(args: argparse.Namespace, run: Round) -> None:
    """Warms up, which leaves compilation out, and then prints a line of JSON for each round."""
    run(0)
    if args.serve:
        print("{}", flush=True)
    for number in map(int, sys.stdin) if args.serve else range(1, 6):
        print(json.dumps(run(number)), flush=True)
