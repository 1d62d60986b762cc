"""Time Kiln's readers beside pandas and NumPy on the same files, and check the memory that they take.

Each side reads a file twice in a fresh process, and is judged by its better read. Kiln's time includes the validation
split and standardising; the peer's is the bare read. Memory is the peak of a whole bin/train run of one step, against
twice the rows as held plus 100 MB.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench import data, kiln
from bench.table import duration, markdown, say, times

READER = kiln.ROOT / "build" / "bench-reader"


def digits(rows: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = data.read_idx(data.MNIST, "train")
    return np.resize(x, (rows, 28, 28)), np.resize(y, rows)


def digit_table(rows: int) -> pd.DataFrame:
    x, y = digits(rows)
    return pd.DataFrame(x.reshape(rows, -1)).add_prefix("pixel").assign(label=y)


def measurements(rows: int) -> pd.DataFrame:
    x, y = data.made_up((50,), 10, rows)
    return pd.DataFrame(x).add_prefix("x").assign(label=y)


def mixed(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    words = {f"word{i}": rng.choice(["north", "south", "far, far away", ""], rows) for i in range(5)}
    numbers = {f"number{i}": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows).round(4)) for i in range(10)}
    return pd.DataFrame({"id": np.arange(rows), **words, **numbers, "label": rng.choice(["yes", "no"], rows)})


def embedding_table(rows: int) -> pd.DataFrame:
    x, y = data.made_up((256,), 40, rows)
    return pd.DataFrame({"embedding": list(x), "label": y})


def write_csv(table: Callable[[int], pd.DataFrame]) -> Callable[[Path, int], object]:
    """Writing is far slower than reading, so a long file repeats its first rows."""

    def write(path: Path, rows: int) -> None:
        part = min(rows, 10_000)
        header, body = table(part).to_csv(index=False).split("\n", 1)
        with path.open("w") as file:
            file.writelines([header, "\n", *[body] * (rows // part)])

    return write


def write_npz(shape: tuple[int, ...], kind: type) -> Callable[[Path, int], object]:
    return lambda path, rows: data.save_made_up(path, shape, 40, rows, kind)


FILES: dict[str, Callable[[Path, int], object]] = {
    "digits.csv": write_csv(digit_table),
    "floats.csv": write_csv(measurements),
    "mixed.csv": write_csv(mixed),
    "digits.npz": lambda path, rows: np.savez(path, *digits(rows)),
    "zipped-digits.npz": lambda path, rows: np.savez_compressed(path, *digits(rows)),
    "embeddings.npz": write_npz((256,), np.float32),
    "narrow.npz": write_npz((16,), np.float32),
    "narrow-float64.npz": write_npz((16,), np.float64),
    "four-features.npz": write_npz((4,), np.float32),
    "float16.npz": write_npz((256,), np.float16),
    "byte-features.npz": write_npz((64,), np.uint8),
    "narrow-bytes.npz": write_npz((16,), np.uint8),
    "int8.npz": write_npz((256,), np.int8),
    "int16.npz": write_npz((256,), np.int16),
    "channels-first.npz": write_npz((3, 16, 16), np.uint8),
    "zipped-embeddings.npz": lambda path, rows: np.savez_compressed(path, *data.made_up((64,), 40, rows)),
    "mixed.parquet": lambda path, rows: mixed(rows).to_parquet(path),
    "digits.parquet": lambda path, rows: digit_table(rows).to_parquet(path),
    "embeddings.parquet": lambda path, rows: embedding_table(rows).to_parquet(path),
}


class Peer(NamedTuple):
    name: str
    read: Callable[[Path], object]


PEERS = {
    ".csv": Peer("pandas", pd.read_csv),
    ".npz": Peer("NumPy", lambda path: dict(np.load(path))),
    ".parquet": Peer("pandas", pd.read_parquet),
}


def step(action: str, path: Path, rows: int = 0) -> str:
    """Each step has a fresh process, as Kiln has."""
    command = [sys.executable, "-m", "bench.loading", "--step", action, str(path), str(rows)]
    return subprocess.run(command, cwd=kiln.ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def do_step(action: str, path: Path, rows: int) -> None:
    if action == "write":
        FILES[path.name](path, rows)
        return
    seconds = []
    for _ in range(2):  # the first read also imports the reader
        start = time.perf_counter()
        PEERS[path.suffix].read(path)
        seconds.append(time.perf_counter() - start)
    print(min(seconds), flush=True)
    os._exit(0)  # pyarrow's threads sometimes abort an orderly exit


def peak_bytes(path: Path) -> int:
    """Through a small process, since Linux counts a parent's memory in its child's peak."""
    script = "import sys; from bench import kiln; print(kiln.train(data=sys.argv[1], steps=1).peak_bytes)"
    return int(kiln.execute(sys.executable, "-c", script, path).output)


def measure(path: Path, rows: int, rounds: int) -> tuple[list[str], bool]:
    say(f"{path.name}, {rows:,} rows")
    step("write", path, rows)
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(kiln.execute(READER, path).last)
        theirs.append(float(step("read", path)))
    peak, limit = peak_bytes(path), 2 * ours[0]["bytes"] + 100e6
    first = min(figures["first"] for figures in ours)
    best = min(first, *(figures["second"] for figures in ours))
    path.unlink()
    speed = [duration(best), duration(first), PEERS[path.suffix].name, duration(min(theirs)), times(min(theirs) / best)]
    return [path.name, f"{rows:,}", *speed, f"{peak / 1e6:,.0f}", f"{limit / 1e6:,.0f}"], peak <= limit


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="files whose names contain one of these, such as .csv (all)")
    parser.add_argument("--rows", type=int, nargs="+", default=[60_000, 600_000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--step", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.step:
        do_step(args.step[0], Path(args.step[1]), int(args.step[2]))
        return 0

    kiln.execute("go", "build", "-o", READER, "./bench/reader")
    names = [name for name in FILES if any(text in name for text in args.only or [""])]
    with tempfile.TemporaryDirectory() as scratch:
        results = [measure(Path(scratch) / name, rows, args.rounds) for name in names for rows in args.rows]
    head = ["File", "Rows:", "Kiln:", "First read:", "Peer", "Its time:", "Ratio:", "Peak MB:", "Limit MB:"]
    print(f"\n{markdown(head, [row for row, _ in results])}\n\nBest of {args.rounds} rounds, taking turns.")
    return int(not all(within for _, within in results))


if __name__ == "__main__":
    kiln.exit_with(main)
