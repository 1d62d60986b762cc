"""What is timed a step at a time, and the ratio to the fastest peer that Kiln aims for."""

import math
from dataclasses import dataclass, replace

from bench import layers

MLP = "dense:256,relu,dense:128,relu"
CNN = "conv:32x5,relu,pool:2,conv:64x5,relu,pool:2,dense:1024,relu,dropout:0.5"
MADE_UP_BYTES = 50_000 * 1024 * 4  # the most that made-up rows take as floats


@dataclass(frozen=True)
class Workload:
    steps: int  # in a round on a CPU; a multiple of 10
    layers: str = ""
    data: str = "mnist"  # or "fashion", or "made-up"
    shape: tuple[int, ...] = (28, 28, 1)
    classes: int = 10
    batch: int = 100
    optimizer: str = "sgd"
    rates: tuple[float, ...] = (0.5,)  # several make a sweep
    cpu_target: float = 1
    gpu_target: float = 1

    @property
    def made_up_rows(self) -> int:
        return min(50_000, MADE_UP_BYTES // (4 * math.prod(self.shape)))

    @property
    def operations(self) -> int:
        """The dense arithmetic of a step."""
        return layers.operations(layers.parse(self.layers, self.shape, self.classes)) * self.batch * len(self.rates)

    def steps_on(self, device: str) -> int:
        return self.steps if device == "cpu" else min(20 * self.steps, 20_000)


_softmax = Workload(10_000)
_mlp = Workload(1100, MLP, optimizer="adam", rates=(1e-3,))
_cnn = Workload(60, CNN, batch=50, optimizer="adam", rates=(1e-4,))
_sweep_rates = tuple(round(0.01 * 100 ** (i / 63), 5) for i in range(64))

HEADLINES = {
    "softmax": replace(_softmax, cpu_target=4, gpu_target=10),
    "softmax-fashion": replace(_softmax, data="fashion", cpu_target=2.5, gpu_target=10),
    "mlp": replace(_mlp, cpu_target=2, gpu_target=3),
    "mlp-fashion": replace(_mlp, data="fashion", cpu_target=1.5, gpu_target=3),
    "cnn": replace(_cnn, cpu_target=2, gpu_target=2),
    "probe": Workload(50, data="made-up", shape=(1024,), classes=1000, batch=1024, cpu_target=1.1),
    "sweep": Workload(2000, rates=_sweep_rates, cpu_target=3, gpu_target=5),
}

SHAPES = {
    "softmax-batch-1": replace(_softmax, steps=50_000, batch=1, rates=(0.01,)),
    "softmax-batch-1000": replace(_softmax, steps=1000, batch=1000),
    "softmax-2-classes": replace(_softmax, data="made-up", shape=(300,), classes=2),
    "softmax-47-classes": replace(_softmax, steps=3000, data="made-up", classes=47, rates=(0.01,)),
    "sweep-12-models": replace(_softmax, steps=3000, rates=_sweep_rates[:60:5]),
    "sweep-200-batch-32": replace(_softmax, steps=1000, batch=32, rates=tuple(i / 400 for i in range(1, 201))),
    "sweep-fashion": replace(_softmax, steps=1000, data="fashion", rates=_sweep_rates),
    "mlp-batch-1": replace(_mlp, steps=3000, batch=1),
    "mlp-batch-32": replace(_mlp, steps=2000, batch=32),
    "mlp-batch-1000": replace(_mlp, steps=150, batch=1000),
    "mlp-width-100": replace(_mlp, steps=2000, layers="dense:100,relu,dense:100,relu"),
    "mlp-width-500": replace(_mlp, steps=400, layers="dense:500,relu,dense:500,relu"),
    "mlp-tanh-47-classes": Workload(
        1000, "dense:500,tanh", "made-up", (200,), 47, batch=64, optimizer="momentum", rates=(0.01,)
    ),
    "cnn-colour-3x3": replace(
        _cnn,
        layers="conv:32x3,relu,pool:2,conv:64x3,relu,pool:2,dense:128,relu",
        data="made-up",
        shape=(32, 32, 3),
        batch=64,
    ),
    "cnn-colour-stacked": replace(
        _cnn,
        layers="conv:20x3,relu,conv:20x3,relu,pool:2,conv:40x3,relu,conv:40x3,relu,pool:2,dense:100,relu",
        data="made-up",
        shape=(32, 32, 3),
        batch=32,
    ),
}
