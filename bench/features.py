"""Time every feature but training, through the command and the library, beside what a Python user would use.

Commands are timed from start to exit. Library calls are timed in a warm process, with Kiln's allocations.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from bench import data, kiln, race
from bench.checks.common import customers
from bench.peers import calls
from bench.race import Figures, Runner
from bench.table import duration, markdown, say, times

MODELS = "softmax", "mlp", "cnn"
LENGTH = 0.1  # seconds that a call is repeated for, as in library/features.go
LOADING = kiln.ROOT / "bench" / "loading.py"


class Feature(NamedTuple):
    name: str
    ours: Runner
    rivals: Callable[[], dict[str, Runner]]  # made only if the feature is chosen


def many(model: str) -> int:
    return 10_000 if model == "cnn" else 100_000


def started(*command: object) -> Runner:
    return lambda _: {"seconds": kiln.execute(*command).seconds}


def repeated(once: Callable[[], object]) -> Runner:
    def run(number: int) -> Figures:
        if number == 1:
            once()
        uses, start = 0, time.perf_counter()
        while (seconds := time.perf_counter() - start) < LENGTH:
            for _ in range(uses // 4 + 1):
                once()
                uses += 1
        return {"seconds": seconds / uses}

    return run


def prepare(folder: Path) -> None:
    """Writes the models and the inputs. A short run makes a model as slow to use as a long one."""
    for model in MODELS:
        kiln.train(model=model, steps=100, out=folder / model)
        kiln.run("export", folder / model, onnx=folder / model / "model.onnx")
    images = data.read_idx(data.MNIST, "t10k")[0][..., 0]
    Image.fromarray(images[0]).save(folder / "seven.png")
    for rows in {many(model) for model in MODELS}:
        np.save(folder / f"{rows}.npy", np.resize(images, (rows, 28, 28)))
    pd.DataFrame(images.reshape(-1, 784)).add_prefix("pixel").to_csv(folder / "10000.csv", index=False)
    for rows in 150, 100_000:
        customers(rows).to_csv(folder / f"table-{rows}.csv", index=False)


def commands(folder: Path) -> Iterator[Feature]:
    def feature(name: str, ours: Runner, rival: str, *arguments: object) -> Feature:
        return Feature(name, ours, lambda: {rival: started(sys.executable, "-m", "bench.peers.everyday", *arguments)})

    def training(table: Path) -> Runner:
        return lambda number: started(kiln.TRAIN, "--device=cpu", "--data", table, "--out", f"{table}-{number}")(number)

    yield feature("train --version", started(kiln.TRAIN, "--version"), "import onnxruntime", "start")
    for rows in 150, 100_000:
        table = folder / f"table-{rows}.csv"
        yield feature(f"train --data, a table of {rows:,} rows", training(table), "scikit-learn", "train", table)
    for model in MODELS:
        run, rows = folder / model, many(model)
        yield feature(f"train eval, {model}", started(kiln.TRAIN, "eval", run), "onnxruntime", "evaluate", run)
        inputs = {"one image": "seven.png", f"{rows:,} rows of .npy": f"{rows}.npy", "10,000 rows of CSV": "10000.csv"}
        for what, file in inputs.items():
            ours = started(kiln.TRAIN, "predict", run, folder / file, "--csv")
            yield feature(f"train predict, {model}, {what}", ours, "onnxruntime", "predict", run, folder / file)
        ours = started(kiln.TRAIN, "export", run, "--onnx", run / "exported.onnx")
        yield feature(f"train export, {model}", ours, "torch.onnx", "export", run)


def library(folder: Path) -> Iterator[Feature]:
    def feature(name: str, rivals: Callable[[Path, int], calls.Rivals], model: str, rows: int = 0) -> Feature:
        return Feature(
            name,
            lambda _: kiln.execute(kiln.LIBRARY, "time", rivals.__name__, folder / model, rows).last,
            lambda: {rival: repeated(once) for rival, once in rivals(folder / model, rows).items()},
        )

    for model in MODELS:
        yield feature(f"Predict, {model}, one row", calls.predict, model, 1)
        yield feature(f"Predict, {model}, {many(model):,} rows", calls.predict, model, many(model))
        yield feature(f"Evaluate, {model}, 10,000 rows", calls.evaluate, model)
        yield feature(f"Save, {model}", calls.save, model)
        yield feature(f"Load and first answer, {model}", calls.load, model)
        yield feature(f"Export, {model}", calls.export, model)
        yield feature(f"Report, {model}", calls.report, model)
    for batch in 100, 1000:
        step = feature(f"Session, a fed step of {batch:,} rows", calls.session, "softmax", batch)
        yield step._replace(rivals=partial(with_tensorflow, step.rivals, batch))


def with_tensorflow(others: Callable[[], dict[str, Runner]], batch: int) -> dict[str, Runner]:
    command = kiln.python("tensorflow"), "-m", "bench.peers.tutorial", *kiln.flags(batch=batch, steps=300_000 // batch)
    return others() | {"TensorFlow": lambda _: {"seconds": kiln.execute(*command).last["step_seconds"]}}


def measure(feature: Feature, rounds: int) -> list[str]:
    say(feature.name)
    outcome = race.race({"Kiln": feature.ours}, feature.rivals(), rounds)
    if outcome.failures:
        return [feature.name, "FAILED", "", "; ".join(f"{who}: {why}" for who, why in outcome.failures.items()), "", ""]
    ours = min(outcome.rounds["Kiln"], key=lambda figures: figures["seconds"])
    rival, theirs = min(outcome.peers.items(), key=lambda item: item[1])
    allocations = f"{ours['allocations']:,}" if "allocations" in ours else ""
    return [
        feature.name,
        duration(ours["seconds"]),
        allocations,
        rival,
        duration(theirs),
        times(theirs / ours["seconds"]),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help='features whose names contain one of these, such as "one row" (all)')
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    race.set_environment()
    warnings.simplefilter("ignore", DeprecationWarning)  # of PyTorch's older exporter, which is its faster one

    with tempfile.TemporaryDirectory() as scratch:
        features = [*commands(Path(scratch)), *library(Path(scratch))]
        features = [f for f in features if any(text in f.name for text in args.only or [""])]
        if not features or args.rounds < 1:
            parser.error("that leaves nothing to time")
        prepare(Path(scratch))
        rows = [measure(feature, args.rounds) for feature in features]
    table = markdown(["Feature", "Kiln:", "Allocations:", "Fastest rival", "Its time:", "Ratio:"], rows)
    print(f"\n{kiln.describe('cpu')}\n\n{table}\n\nBest of {args.rounds} rounds, taking turns.\n", flush=True)
    failed = any(row[1] == "FAILED" for row in rows)
    if not args.only and LOADING.exists():
        failed |= subprocess.call([sys.executable, "-m", "bench.loading"], cwd=kiln.ROOT) != 0
    return int(failed)


if __name__ == "__main__":
    kiln.exit_with(main)
