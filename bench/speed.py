"""Time Kiln's training beside the fastest of PyTorch, JAX and NumPy, and print a Markdown table.

It fails if a program does, never because of a figure.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

from bench import data, kiln, layers, race
from bench.race import ONE_CORE, Figures, Outcome, Runner
from bench.results import Result, Results
from bench.table import say, times
from bench.workloads import HEADLINES, SHAPES, Workload

GPU_PEERS = ["torch-graph", "torch-compile-graph", "jax"]
SMALL_STEP = 50e6  # operations, below which waking a thread may cost more than it saves
USUAL = [*HEADLINES, "to99", "whole"]


def cpu_peers(workload: Workload) -> list[str]:
    """Those that could be the fastest."""
    # Inside a scan, XLA's convolutions on a CPU are over ten times slower.
    names = ["jax-step"] if "conv" in workload.layers else ["jax", "jax-step"]
    if not workload.layers and workload.optimizer == "sgd":
        names += ["jax-by-hand", "torch-by-hand", "numpy"]
    if len(workload.rates) > 1:
        return names
    if workload.operations < SMALL_STEP:
        return [*names, *(name + ONE_CORE for name in names if name != "jax-step"), "torch"]
    return [*names, "torch", "torch-compile"]


@dataclass
class Bench:
    device: str
    rounds: int
    peers: list[str] | None
    peer_limit: float
    fashion: Path | None
    scratch: Path
    peak: float | None  # operations a second

    def measure(self, name: str) -> Result:
        say(name)
        if name == "to99":
            return self.to99()
        if name == "whole":
            return self.whole()
        return self.steps(name, (HEADLINES | SHAPES)[name])

    def steps(self, name: str, w: Workload) -> Result:
        result = Result(name, "step", w.cpu_target if self.device == "cpu" else w.gpu_target)
        if w.data == "fashion" and not self.fashion:
            result.note = "skipped, as Fashion-MNIST was not found: name its folder with --fashion"
            return result
        our_data, their_data = self.data_flags(w)
        steps, rates = w.steps_on(self.device), ",".join(map(str, w.rates))
        recipe = kiln.flags(layers=w.layers, batch=w.batch, optimizer=w.optimizer, lr=rates, steps=steps)
        command = ["sweep"] if len(w.rates) > 1 else []

        def ours(fuse: bool, _: int) -> Figures:
            return self.train(fuse, *command, *our_data, *recipe, per=steps, model="mlp" if w.layers else "softmax")

        outcome = self.race(ours, "steps", cpu_peers(w), [*their_data, *recipe])
        self.fill(result, outcome, w.operations)
        usual = {peer: time for peer, time in result.peers.items() if not race.by_hand(peer)}
        if self.device == "cpu" and result.kiln and usual and result.peer not in usual:
            peer = min(usual, key=usual.__getitem__)
            result.note = f"{times(usual[peer] / result.kiln)} the fastest peer that differentiates by itself, {peer}"
        return result

    def data_flags(self, w: Workload) -> tuple[list[str], list[str]]:
        """Kiln's and the peers', for the same rows."""
        if w.data == "mnist":
            return [], []
        if w.data == "fashion":
            return kiln.flags(data=self.fashion, validation=data.VALIDATION_ROWS), kiln.flags(data=self.fashion)
        path = self.scratch / "made-up.npz"
        # In another process, as this one's peak of memory would count as Kiln's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
            other.submit(data.save_made_up, path, w.shape, w.classes, w.made_up_rows).result()
        shape = "x".join(map(str, w.shape))
        return kiln.flags(data=path, validation=0), kiln.flags(shape=shape, classes=w.classes, rows=w.made_up_rows)

    def to99(self) -> Result:
        def ours(fuse: bool, seed: int) -> Figures:
            return self.train(fuse, model="fast", seed=seed)

        outcome = self.race(ours, "to99", ["torch"], [])
        result = self.fill(Result("to99", "run", 3 if self.device == "cpu" else 5), outcome, self.fast_operations())
        self.note_accuracy(result, outcome)
        result.accurate = "Kiln" in outcome.rounds and mean_accuracy(outcome, "Kiln") >= 0.99 - 1e-9
        return result

    def fast_operations(self) -> int | None:
        if not self.peak:
            return None
        recipe = kiln.execute(kiln.LIBRARY, "recipe", "fast").last
        return layers.operations(layers.parse(recipe["layers"], (28, 28, 1), 10)) * recipe["batch"] * recipe["steps"]

    def whole(self) -> Result:
        tensorflow = kiln.python("tensorflow")

        def ours(_: int) -> Figures:
            run = kiln.execute(kiln.TRAIN, "--json", f"--device={self.device}", folder=self.scratch)
            return {"seconds": run.seconds, "bytes": run.peak_bytes, "accuracy": run.last["test_accuracy"]}

        def tutorial(_: int) -> Figures:
            run = kiln.execute(tensorflow, "-m", "bench.peers.tutorial")
            return {"seconds": run.seconds, "bytes": run.peak_bytes, "accuracy": run.last["accuracy"]}

        outcome = race.race({"Kiln": ours}, {"tensorflow": tutorial}, min(self.rounds, 3))
        result = self.fill(Result("whole", "run", 15), outcome, None)
        self.note_accuracy(result, outcome)
        if "tensorflow" in outcome.rounds:
            result.note += f"; TensorFlow's peak of memory is {outcome.rounds['tensorflow'][0]['bytes'] / 1e6:.0f} MB"
        return result

    def train(self, fuse: bool, *arguments: str, per: int = 1, **settings: object) -> Figures:
        run = kiln.train(*arguments, device=kiln.first(self.device), fuse=fuse, **settings)
        done = run.last
        return {"seconds": done["train_seconds"] / per, "bytes": run.peak_bytes, "accuracy": done.get("test_accuracy")}

    def race(self, ours: Callable[[bool, int], Figures], script: str, on_cpu: list[str], flags: list[str]) -> Outcome:
        sides: dict[str, Runner] = {"Kiln": partial(ours, True)}
        if self.device != "cpu":
            sides["unfused"] = partial(ours, False)
        flags = [*flags, f"--device={self.device}"]
        with ExitStack() as stack:
            names = self.peers or (on_cpu if self.device == "cpu" else GPU_PEERS)
            peers = {
                n: stack.enter_context(closing(race.Peer(f"bench.peers.{script}", n, flags, self.peer_limit)))
                for n in names
            }
            # On a card the peers choose their kernels by timing them, so they get ready one at a time.
            with ThreadPoolExecutor(len(os.sched_getaffinity(0)) if self.device == "cpu" else 1) as pool:
                list(pool.map(race.Peer.start, peers.values()))
            return race.race(sides, peers, self.rounds, trial=script == "steps")

    def fill(self, result: Result, outcome: Outcome, operations: int | None) -> Result:
        result.kiln, result.unfused = outcome.best("Kiln"), outcome.best("unfused")
        result.peers, result.failures = outcome.peers, outcome.failures
        if result.kiln:
            result.peak_bytes = int(max(figures["bytes"] for figures in outcome.rounds["Kiln"]))
            result.peak_share = operations / result.kiln / self.peak if operations and self.peak else None
        return result

    @staticmethod
    def note_accuracy(result: Result, outcome: Outcome) -> None:
        result.note = "mean test accuracy: " + ", ".join(
            f"{name} {mean_accuracy(outcome, name):.2%} over {len(rounds)}"
            for name, rounds in outcome.rounds.items()
            if name in ("Kiln", result.peer)
        )


def mean_accuracy(outcome: Outcome, name: str) -> float:
    return statistics.mean(figures["accuracy"] for figures in outcome.rounds[name])


def method(bench: Bench, instructions: str | None) -> str:
    installed = {d.metadata["Name"]: d.version for d in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in ("torch", "jax", "numpy") if name in installed)
    text = f"Best of {bench.rounds} rounds, taking turns, in float32, with {versions}."
    if bench.peak:
        text += (
            f" The measured peak is {bench.peak / 1e9:.0f} GFLOP/s; the share of it counts dense arithmetic, so"
            " skipping zeros can take it past 100%. Memory is the peak of Kiln's process."
        )
    if instructions == "avx2":
        text += (
            " The peers are held to AVX2 by the switches of ATen, oneDNN, OpenBLAS, NumPy and XLA's compiler."
            " The matrix libraries that XLA calls choose for themselves, so JAX may still use AVX-512."
        )
    return text


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of: {', '.join([*USUAL, *SHAPES])}")
    parser.add_argument("--shapes", action="store_true", help="other batches, widths, class counts and images")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=5, help="of each workload; to99 takes a seed for each")
    parser.add_argument("--instructions", choices=["avx512", "avx2", "go"], default=os.environ.get("KILN_CPU"))
    parser.add_argument("--peers", type=lambda text: text.split(","), help=f"such as jax,torch,numpy{ONE_CORE}")
    parser.add_argument("--peer-limit", type=float, default=300, help="seconds for a peer to get ready, or for a round")
    parser.add_argument("--fashion", type=Path, default=data.find_fashion(), help="Fashion-MNIST's gzipped IDX files")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    args = parser.parse_args()
    if unknown := set(args.workloads) - {*USUAL, *SHAPES}:
        parser.error(f"there is no workload {', '.join(sorted(unknown))}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    args.workloads = args.workloads or list(SHAPES if args.shapes else USUAL)
    return args


def main() -> int:
    args = arguments()
    race.set_environment(args.instructions)
    machine = kiln.describe(args.device)
    if kiln.emulated(machine):
        raise kiln.RunError(f"no speed figure comes from the stand-in driver ({machine})")
    peak = max(kiln.execute(kiln.LIBRARY, "peak").last["flops"] for _ in range(3)) if args.device == "cpu" else None
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            args.device,
            args.rounds,
            args.peers,
            args.peer_limit,
            args.fashion and args.fashion.resolve(),
            Path(scratch),
            peak,
        )
        results = Results(machine, method(bench, args.instructions), [bench.measure(name) for name in args.workloads])
    print(f"\n{results.machine}\n\n{results.table()}\n\n{results.method}")
    if args.json:
        results.save(args.json)
    return int(any(row.failures for row in results.rows))


if __name__ == "__main__":
    kiln.exit_with(main)
