"""Runs bin/train, and other programs that are timed from start to exit."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

ROOT = Path(__file__).resolve().parent.parent
TRAIN = ROOT / "bin" / "train"
LIBRARY = ROOT / "build" / "bench-library"  # built from bench/library


class RunError(Exception):
    """A program that could not do what was asked."""


@dataclass
class Finished:
    output: str
    notes: str  # standard error
    seconds: float
    peak_bytes: int

    @property
    def events(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.output.splitlines()]

    @property
    def last(self) -> dict[str, Any]:
        return json.loads(self.output.splitlines()[-1])


def execute(*command: object, folder: Path = ROOT) -> Finished:
    """Runs a command to its end. Linux never reports a peak of memory below that of the caller."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as notes:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(words, cwd=folder, stdout=output, stderr=notes)
        except OSError as error:
            raise RunError(str(error)) from error
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0)
        notes.seek(0)
        finished = Finished(output.read(), notes.read(), seconds, usage.ru_maxrss * 1024)
    if process.returncode:
        raise RunError(cause(finished.notes, process.returncode))
    return finished


def cause(notes: str, status: int) -> str:
    """One line on why a program failed: a Python exception, which advice may follow, or else its last words."""
    lines = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", notes, re.MULTILINE) or notes.strip().splitlines()
    return f"{lines[-1][:300] if lines else 'no message'} (exit status {status})"


def flags(**settings: object) -> list[str]:
    """flags(eval_every=0, fuse=False) is ["--eval-every=0", "--fuse=false"]."""
    return [
        f"--{name.replace('_', '-')}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in settings.items()
    ]


def run(*arguments: object, **settings: object) -> Finished:
    """Runs bin/train with --json."""
    return execute(TRAIN, *arguments, *flags(**settings), "--json")


def train(*arguments: object, **settings: object) -> Finished:
    """Trains or sweeps on the very device asked for. The run's folder is thrown away, unless out names one."""
    with tempfile.TemporaryDirectory() as folder:
        usual: dict[str, object] = {"device": "cpu", "fallback": False, "eval_every": 0, "out": folder}
        finished = run(*arguments, **usual | settings)
    require_fast_path(finished.notes)
    return finished


def require_fast_path(notes: str) -> None:
    """When a card's fused kernels fail their check at load, Kiln only says so and goes on."""
    if gave_up := re.search("using the plain kernels.*", notes):
        raise RunError(gave_up[0])


def first(device: str) -> str:
    """Of several cards, the one that the peers take."""
    return "cuda:0" if device == "cuda" else device


def describe(device: str) -> str:
    """The name of a device that can be used."""
    for event in run("devices").events:
        if event["device"] in (device, first(device)):
            if not event["usable"]:
                raise RunError(f"{device} cannot be used: {event['reason']}")
            return event["description"]
    raise RunError(f"there is no device {device}")


def emulated(description: str) -> bool:
    return "Emulated" in description


def python(environment: str) -> str:
    """The interpreter of "peers" or "tensorflow", which is installed if it is missing."""
    return execute("sh", ROOT / "bench" / "python.sh", environment).output.strip()


def exit_with(main: Callable[[], int]) -> NoReturn:
    """Runs a script, and tells of a program that failed in one line."""
    try:
        sys.exit(main())
    except RunError as error:
        sys.exit(str(error))
