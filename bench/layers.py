"""Kiln's --layers syntax, read into what every peer needs to build the same net."""

import math
from dataclasses import dataclass

Shape = tuple[int, ...]  # (features,) or (height, width, channels)


@dataclass(frozen=True)
class Layer:
    kind: str
    takes: Shape
    gives: Shape
    side: int = 0  # of a filter or a pooling window
    valid: bool = False
    rate: float = 0

    @property
    def weighted(self) -> bool:
        return self.kind in ("dense", "conv")

    @property
    def fan_in(self) -> int:
        return self.side**2 * self.takes[2] if self.kind == "conv" else math.prod(self.takes)


def parse(hidden: str, shape: Shape, outputs: int) -> list[Layer]:
    """The hidden layers, and after them the output layer."""
    layers = []
    for text in [*filter(None, hidden.split(",")), f"dense:{outputs}"]:
        layers.append(_parse_one(text, shape))
        shape = layers[-1].gives
    return layers


def _parse_one(text: str, shape: Shape) -> Layer:
    match text.split(":"):
        case ["dense", size]:
            return Layer("dense", shape, (int(size),))
        case ["conv", size, *valid] if valid in ([], ["valid"]):
            filters, side = map(int, size.split("x"))
            lost = side - 1 if valid else 0
            return Layer("conv", shape, (shape[0] - lost, shape[1] - lost, filters), side, bool(valid))
        case ["pool", size]:
            return Layer("pool", shape, (shape[0] // int(size), shape[1] // int(size), shape[2]), int(size))
        case ["dropout", rate]:
            return Layer("dropout", shape, shape, rate=float(rate))
        case ["relu" | "sigmoid" | "tanh"]:
            return Layer(text, shape, shape)
    raise ValueError(f"{text!r} is not a layer")


def pool_first(hidden: str) -> str:
    """The same function for less work: a rising activation commutes with the max pool after it."""
    items = hidden.split(",")
    for i in range(1, len(items)):
        if items[i].startswith("pool") and items[i - 1] in ("relu", "sigmoid", "tanh"):
            items[i - 1], items[i] = items[i], items[i - 1]
    return ",".join(items)


def operations(layers: list[Layer]) -> int:
    """The multiplications and additions of one row's forward and backward pass, with no zero skipped."""
    forward = [2 * layer.fan_in * math.prod(layer.gives) for layer in layers if layer.weighted]
    return 3 * sum(forward) - forward[0]  # the input needs no gradient
