"""The rows that both sides train on: MNIST, Fashion-MNIST, or made up."""

import gzip
import os
from pathlib import Path

import numpy as np

from bench.layers import Shape

MNIST = Path(__file__).resolve().parent.parent / "mnist" / "files"
VALIDATION_ROWS = 5000  # the first of a named set, which Kiln does not train on


def find_fashion() -> Path | None:
    """Debian's dataset-fashion-mnist, or what "train --data fashion" has downloaded."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folders = Path("/usr/share/datasets/fashion-mnist"), cache / "kiln" / "fashion"
    return next((folder for folder in folders if (folder / "train-images-idx3-ubyte.gz").exists()), None)


def read_idx(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """Images as N×28×28×1 bytes, and their labels. The part is "train" or "t10k"."""

    def payload(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, -1, header)

    return payload("images-idx3", 16).reshape(-1, 28, 28, 1), payload("labels-idx1", 8).astype(np.int64)


def made_up(shape: Shape, classes: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Noise round a centre for each class, with no zeros to skip: floats, or bytes for images."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(rows) % classes
    centres = rng.standard_normal((classes, *shape), np.float32) * np.float32(0.15)
    x = centres[labels] + rng.standard_normal((rows, *shape), np.float32)
    return (x if len(shape) == 1 else (128 + 40 * x).clip(1, 255).astype(np.uint8)), labels


def save_made_up(path: Path, shape: Shape, classes: int, rows: int, kind: type | None = None) -> None:
    x, labels = made_up(shape, classes, rows)
    if kind:
        x = (np.abs(x) if kind is np.uint8 else x).astype(kind)
    np.savez(path, x_train=x, y_train=labels)


def scaled(x: np.ndarray) -> np.ndarray:
    """Rows as a model sees them."""
    return x.astype(np.float32) / 255 if x.dtype == np.uint8 else x
