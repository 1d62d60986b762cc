"""The calls that a Python user would make in place of Kiln's library, on an MNIST model and its ONNX export.

Each function makes ready the rivals for one feature of bench/library, and gives one use of each by its name.
"""

import itertools
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from matplotlib.figure import Figure
from safetensors.numpy import load_file, save_file

from bench import data
from bench.peers import everyday
from bench.peers.saved import SavedModel

Rivals = dict[str, Callable[[], object]]


def _session(run: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(run / "model.onnx", options)


def _sessions(run: Path) -> dict[str, onnxruntime.InferenceSession]:
    cores = len(os.sched_getaffinity(0))
    return {f"onnxruntime, {n} thread{'s' * (n > 1)}": _session(run, n) for n in sorted({1, min(4, cores), cores})}


def predict(run: Path, rows: int) -> Rivals:
    images = np.resize(data.read_idx(data.MNIST, "t10k")[0], (rows, 1, 28, 28)).astype(np.float32)
    batches, model = np.split(images, range(everyday.BATCH, rows, everyday.BATCH)), SavedModel(run)

    def in_batches(session: onnxruntime.InferenceSession) -> Callable[[], object]:
        return lambda: [session.run(["probabilities"], {"input": batch}) for batch in batches]

    def bound(session: onnxruntime.InferenceSession) -> Callable[[], object]:
        """With its input and output bound once, a call leaves next to nothing to Python."""
        binding = session.io_binding()
        binding.bind_cpu_input("input", images)
        binding.bind_ortvalue_output("probabilities", onnxruntime.OrtValue.ortvalue_from_shape_and_type([1, 10], "f"))
        return partial(session.run_with_iobinding, binding)

    rivals = {name: (bound if rows == 1 else in_batches)(session) for name, session in _sessions(run).items()}
    return rivals | {"PyTorch": lambda: [model.probabilities(batch) for batch in batches]}


def evaluate(run: Path, _: int) -> Rivals:
    test = data.read_idx(data.MNIST, "t10k")
    return {name: partial(everyday.confusion, session, *test) for name, session in _sessions(run).items()}


def save(run: Path, _: int) -> Rivals:
    weights, path = load_file(run / "model.safetensors"), run / "from-python.safetensors"

    def durably() -> None:
        """As Kiln does, so that a crash cannot leave half a file."""
        save_file(weights, part := path.with_suffix(".part"))
        with part.open() as file:
            os.fsync(file.fileno())
        part.replace(path)

    return {"safetensors, with fsync": durably}


def load(run: Path, _: int) -> Rivals:
    row = np.zeros((1, 1, 28, 28), np.float32)
    return {
        "onnxruntime": lambda: _session(run, 1).run(None, {"input": row}),
        "PyTorch": lambda: SavedModel(run).probabilities(row),
    }


def export(run: Path, _: int) -> Rivals:
    return {"torch.onnx": partial(everyday.export_onnx, SavedModel(run), run / "from-torch.onnx")}


def report(run: Path, _: int) -> Rivals:
    """Less than Kiln draws: two curves, the confusion matrix and one strip of digits."""
    images, labels = data.read_idx(data.MNIST, "t10k")
    matrix = everyday.confusion(_session(run, 0), images, labels)

    def draw() -> None:
        figure = Figure()
        loss, accuracy, confusion, mistakes = figure.subplots(2, 2).flat
        loss.plot(np.geomspace(2, 0.1, 4))
        accuracy.plot(np.geomspace(0.5, 0.9, 4))
        confusion.imshow(matrix)
        mistakes.imshow(np.hstack(images[:24]))
        figure.savefig(run / "drawn.svg")

    return {"Matplotlib": draw}


def session(_: Path, rows: int) -> Rivals:
    images, labels = data.read_idx(data.MNIST, "train")
    x, y = torch.from_numpy(data.scaled(images)).flatten(1), torch.from_numpy(labels)
    net, batches = torch.nn.Linear(784, 10), itertools.cycle(torch.randperm(len(x)).split(rows))
    optimizer = torch.optim.SGD(net.parameters(), 0.5, fused=True)

    def step() -> None:
        batch = next(batches)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(net(x.index_select(0, batch)), y.index_select(0, batch)).backward()
        optimizer.step()

    return {"PyTorch, eager": step}
