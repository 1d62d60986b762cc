"""Timing on a noisy machine: the sides take turns, and each is judged by its best round."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bench import kiln
from bench.table import duration, say

Figures = dict[str, float]  # "seconds", and whatever else a round measured
Runner = Callable[[int], Figures]  # takes the round's number

ONE_CORE = "-1-core"  # after a peer's name: small steps are faster with no threads to wake
SETTLE = 0.05  # seconds for the threads of the side before to stop spinning
# A peer leaves the race if it is this many times slower than the best one after round 0, 1, or a later one.
# JAX can take several calls to reach its speed.
HOPELESS = 3.0, 2.0, 1.5
# Left to itself, malloc gives each large tensor back to the system, and a peer faults its pages in again every step.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}


@dataclass
class Outcome:
    rounds: dict[str, list[Figures]] = field(default_factory=dict)
    peers: dict[str, float] = field(default_factory=dict)  # each one's best time
    failures: dict[str, str] = field(default_factory=dict)

    def best(self, name: str) -> float | None:
        return min((figures["seconds"] for figures in self.rounds.get(name, [])), default=None)


def race(ours: Mapping[str, Runner], peers: Mapping[str, Runner], rounds: int, *, trial: bool = False) -> Outcome:
    """With a trial, the peers first run the short round 0, which only serves to drop the hopeless."""
    outcome, running = Outcome(), {**ours, **peers}
    for number in range(0 if trial else 1, rounds + 1):
        latest = {}
        for name, run in list(running.items()):
            if number == 0 and name in ours:
                continue
            time.sleep(SETTLE)
            try:
                figures = run(number)
            except kiln.RunError as error:
                outcome.failures[name] = str(error)
                del running[name]
                continue
            if number:
                outcome.rounds.setdefault(name, []).append(figures)
            latest[name] = figures["seconds"]
            if name in peers:
                outcome.peers[name] = outcome.best(name) or figures["seconds"]
        say(f"  round {number}: " + ", ".join(f"{name} {duration(seconds)}" for name, seconds in latest.items()))
        for name in hopeless(outcome.peers, HOPELESS[min(number, 2)]):
            running.pop(name, None)
    return outcome


def hopeless(peers: dict[str, float], factor: float) -> list[str]:
    """The fastest peer that differentiates by itself always stays, since it is what most users run."""
    stays = min((name for name in peers if not by_hand(name)), key=peers.__getitem__, default=None)
    return [name for name, seconds in peers.items() if seconds > factor * min(peers.values()) and name != stays]


def by_hand(peer: str) -> bool:
    """Whether its gradients are written out."""
    return peer.startswith("numpy") or "by-hand" in peer


class Peer:
    """A process that has loaded and compiled once, and then waits for its rounds. See peers/serve.py."""

    def __init__(self, module: str, name: str, arguments: list[str], limit: float) -> None:
        self.limit = limit  # seconds for one answer
        self.command = [sys.executable, "-m", module, name.removesuffix(ONE_CORE), "--serve", *arguments]
        if name.endswith(ONE_CORE):
            self.command = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *self.command]
        self.process: subprocess.Popen[str] | None = None
        self.notes = tempfile.TemporaryFile("w+")  # noqa: SIM115 (closed by close)
        self.failure = ""

    def start(self) -> None:
        """Returns once the peer is ready. A failure is kept for the first round to raise."""
        pipe, environment = subprocess.PIPE, os.environ | KEEP_MEMORY
        try:
            self.process = subprocess.Popen(
                self.command, cwd=kiln.ROOT, stdin=pipe, stdout=pipe, stderr=self.notes, text=True, env=environment
            )
            self._answer()
        except (OSError, kiln.RunError) as error:
            self.failure = str(error)

    def __call__(self, number: int) -> Figures:
        if self.failure:
            raise kiln.RunError(self.failure)
        assert self.process and self.process.stdin
        if self.process.poll() is None:
            print(number, file=self.process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> Figures:
        assert self.process and self.process.stdout
        limit = threading.Timer(self.limit, self.process.kill)
        limit.daemon = True
        limit.start()
        answer = next((line for line in self.process.stdout if line.startswith("{")), None)
        late = limit.finished.is_set()
        limit.cancel()
        if answer:
            return json.loads(answer)
        status = self.process.wait()
        self.notes.seek(0)
        notes = self.notes.read()
        say(notes[-2000:])
        raise kiln.RunError(f"no answer in {self.limit:g} s" if late else kiln.cause(notes, status))

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        self.notes.close()


def set_environment(instructions: str | None = None) -> None:
    """Frees the peers of settings that slow them, and holds both sides to an instruction set if one is given."""
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
    os.environ |= {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # or JAX takes most of the card from the others
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # or a pool of compilers starts up during the rounds
    }
    if instructions:
        os.environ["KILN_CPU"] = instructions
    if instructions == "avx2":
        os.environ |= {
            "ATEN_CPU_CAPABILITY": "avx2",
            "ONEDNN_MAX_CPU_ISA": "AVX2",
            "MKL_ENABLE_INSTRUCTIONS": "AVX2",
            "OPENBLAS_CORETYPE": "Haswell",
            "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
            "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
        }
