"""Check and time Kiln's CUDA code on the first card, and print one table.

It needs python3, and no Go or network. memcheck and racecheck need compute-sanitizer; the benchmarks need NumPy,
and PyTorch and JAX for CUDA. A stage that fails does not stop the others. The exit status is 0 if every stage
passed, 1 if one failed, and 3 if none failed but one could not run. A missed speed target is not a failure.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from bench import kiln
from bench.results import Result, Results
from bench.table import duration, markdown, say

CHECKS = ["parity", "losses", "memcheck", "racecheck"]
BENCHMARKS = ["softmax", "mlp", "cnn", "probe", "sweep", "to99"]
FIGURES = ["Kiln:", "Unfused:", "Fastest peer", "Its time:", "Ratio:", "Target"]

# Test loss and accuracy of softmax regression after so many steps in file order, from PyTorch in float64.
KNOWN = {
    1: (1.939908, 0.4075),
    10: (0.828681, 0.7821),
    100: (0.385322, 0.8943),
    1000: (0.299355, 0.9138),
    10_000: (0.272926, 0.9240),
}


class CannotRunError(Exception):
    """The machine lacks what a stage needs."""


def done_line(status: int, output: str) -> dict[str, float]:
    """From the mixed output of a bin/train that must have passed."""
    done = re.search(r'^\{"event":"done".*', output, re.MULTILINE)
    if status or not done:
        raise kiln.RunError(kiln.cause(output, status))
    kiln.require_fast_path(output)
    return json.loads(done[0])


@dataclass
class Stage:
    """Runs one stage's programs within its time limit."""

    name: str
    emulated: bool
    limit: float
    folder: Path
    began: float = field(default_factory=time.monotonic)
    result: Result | None = None

    def run(self) -> str:
        """Says what passed, or raises."""
        if self.name in BENCHMARKS:
            return self.benchmark()
        return {"parity": self.parity, "losses": self.losses}.get(self.name, self.sanitize)()

    def execute(self, *command: object) -> tuple[int, str]:
        """The exit status and all the output, which is also kept in the stage's log."""
        with (self.folder / f"{self.name}.log").open("a+", errors="replace") as log:
            start, words = log.tell(), [str(word) for word in command]
            process = subprocess.Popen(words, cwd=kiln.ROOT, stdout=log, stderr=log, start_new_session=True)
            try:
                status = process.wait(self.began + self.limit - time.monotonic())
            except subprocess.TimeoutExpired:
                raise kiln.RunError(f"stopped at the limit of {self.limit:g} s") from None
            finally:
                with suppress(ProcessLookupError):  # the whole group, so that no peer keeps the card
                    os.killpg(process.pid, signal.SIGKILL)
            log.seek(start)
            return status, log.read()

    def train(self, *arguments: object) -> dict[str, float]:
        return done_line(*self.execute(kiln.TRAIN, *arguments, "--device=cuda:0", "--fallback=false", "--json"))

    def parity(self) -> str:
        """It names the persistent kernels that ran, since a card that refuses clusters quietly takes slower ones."""
        cases = self.train("parity", *["--quick"] * self.emulated)["cases"]
        log = (self.folder / "parity.log").read_text(errors="replace")
        teams = sorted(set(re.findall(r'"(linear_\w+)"', log)))
        return f"{cases} cases match the reference, with {', '.join(teams) or 'no persistent kernel'}"

    def losses(self) -> str:
        lengths = [steps for steps in KNOWN if steps <= 100 or not self.emulated]
        for steps in lengths:
            for fuse in True, False:
                with tempfile.TemporaryDirectory() as out:
                    done = self.train(*kiln.flags(steps=steps, fuse=fuse, shuffle=False, eval_every=0, out=out))
                (loss, accuracy), got = KNOWN[steps], (done["test_loss"], done["test_accuracy"])
                if not (abs(got[0] - loss) <= 1e-4 and abs(got[1] - accuracy) < 2.5e-4):  # two images may flip
                    raise kiln.RunError(f"{steps} steps with fuse={fuse} give {got}, not {KNOWN[steps]}")
        return f"the known losses to 1e-4, fused and not, up to {lengths[-1]:,} steps"

    def sanitize(self) -> str:
        folders = [os.environ.get("PATH", ""), f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"]
        sanitizer = shutil.which("compute-sanitizer", path=os.pathsep.join(folders))
        if not sanitizer:
            raise CannotRunError("compute-sanitizer is not on PATH or under CUDA_HOME")
        if self.emulated:
            raise CannotRunError("compute-sanitizer needs a real card")
        command = sanitizer, "--tool", self.name, "--error-exitcode", 1, kiln.TRAIN, "parity"
        cases = 0.0
        for some in "--quick", "--only=large net":  # which together launch every kernel that an H100 takes
            status, output = self.execute(*command, some, "--device=cuda:0", "--fallback=false", "--json")
            summary = re.search(r"(ERROR|RACECHECK) SUMMARY: (\d+).*", output)
            if summary and summary[2] != "0":  # racecheck's warnings do not change the exit status
                raise kiln.RunError(summary[0])
            cases += done_line(status, output)["cases"]
            if not summary:
                raise kiln.RunError("compute-sanitizer printed no summary")
        return f"{cases:.0f} cases with no error"

    def benchmark(self) -> str:
        if self.emulated:
            raise CannotRunError("no speed figure comes from the stand-in driver")
        if not find_spec("numpy"):
            raise CannotRunError(f"{sys.executable} has no NumPy")
        path = self.folder / f"{self.name}.json"
        path.unlink(missing_ok=True)
        # Four fifths of the time for three peers to get ready, so that one that hangs does not cost the others'.
        flags = kiln.flags(device="cuda", json=path, peer_limit=self.limit * 0.8 / 3)
        status, output = self.execute(sys.executable, "-m", "bench.speed", self.name, *flags)
        if not path.exists():
            raise kiln.RunError(kiln.cause(output, status))
        self.result = result = Results.load(path).rows[0]
        if result.failures:
            raise kiln.RunError("; ".join(f"{who}: {why}" for who, why in result.failures.items()))
        peers = ", ".join(f"{name} {duration(seconds)}" for name, seconds in result.peers.items())
        return "; ".join(filter(None, [f"a {result.unit}: {peers}", result.note]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"of: {', '.join(CHECKS + BENCHMARKS)} (all)")
    parser.add_argument("--limit", type=float, default=540, help="seconds for each stage (540)")
    parser.add_argument("--out", type=Path, default=kiln.ROOT / "build" / "gpu-check", help="a folder for the logs")
    args = parser.parse_args()
    if unknown := set(args.stages) - {*CHECKS, *BENCHMARKS}:
        parser.error(f"there is no stage {', '.join(sorted(unknown))}")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the stage's programs end too
    card = kiln.describe("cuda")
    args.out.mkdir(parents=True, exist_ok=True)

    rows = []
    for name in args.stages or CHECKS + BENCHMARKS:
        (args.out / f"{name}.log").unlink(missing_ok=True)
        stage = Stage(name, kiln.emulated(card), args.limit, args.out.resolve())
        try:
            verdict, detail = "ok", stage.run()
        except CannotRunError as reason:
            verdict, detail = "not run", str(reason)
        except kiln.RunError as error:
            verdict, detail = "FAILED", str(error)
        say(f"{name}: {verdict} after {time.monotonic() - stage.began:.0f} s: {detail}")
        cells = stage.result.cells() if stage.result else {}
        rows.append([name, verdict, *(cells.get(figure, "") for figure in FIGURES), detail])
        # Written after each stage, so that a run which is cut short leaves what it had.
        table = f"{card}\n\n{markdown(['Stage', 'Verdict', *FIGURES, 'Detail'], rows)}\n"
        (args.out / "table.md").write_text(table, "utf-8")
    print(f"\n{table}\nThe logs are in {args.out}.")
    verdicts = {row[1] for row in rows}
    return 1 if "FAILED" in verdicts else 3 if "not run" in verdicts else 0


if __name__ == "__main__":
    kiln.exit_with(main)
