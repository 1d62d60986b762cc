"""What every framework is given to train."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench.layers import Layer

Train = Callable[[int], float]  # takes the steps of the first so many parts, waits, and gives the last loss


@dataclass
class Job:
    peer: str
    device: str
    layers: list[Layer]
    optimizer: str
    rates: list[float]  # several make a sweep
    x: np.ndarray  # float32 or pixels as bytes, with an image's channels last
    y: np.ndarray
    rows: np.ndarray  # [part, step, batch]

    def require_linear(self) -> None:
        if len(self.layers) > 1 or self.optimizer != "sgd":
            raise SystemExit(f"with its gradients written by hand, {self.peer} only trains linear models by SGD")
