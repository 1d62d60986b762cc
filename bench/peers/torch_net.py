"""Kiln's layers and optimizers in PyTorch."""

import math
from collections import Counter, OrderedDict
from collections.abc import Callable

import torch
from torch import nn

from bench.layers import Layer


def build(layers: list[Layer]) -> nn.Sequential:
    """A net whose state_dict has the names of a Kiln model's tensors. It takes images as N×C×H×W."""
    modules: OrderedDict[str, nn.Module] = OrderedDict()
    counts: Counter[str] = Counter()
    for layer in layers:
        if layer.kind == "dense" and len(layer.takes) > 1:
            modules["flatten"] = nn.Flatten()
        name = "fc" if layer.kind == "dense" else layer.kind
        counts[name] += 1
        modules[f"{name}{counts[name]}"] = _module(layer)
    return nn.Sequential(modules)


def _module(layer: Layer) -> nn.Module:
    match layer.kind:
        case "dense":
            return nn.Linear(math.prod(layer.takes), layer.gives[0])
        case "conv":
            return nn.Conv2d(layer.takes[2], layer.gives[2], layer.side, padding="valid" if layer.valid else "same")
        case "pool":
            return nn.MaxPool2d(layer.side)
        case "dropout":
            return nn.Dropout(layer.rate)
    return {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh}[layer.kind]()


def channels_first(x: torch.Tensor) -> torch.Tensor:
    """A view of N×H×W×C images as N×C×H×W. Other rows stay as they are."""
    return x.permute(0, 3, 1, 2) if x.ndim == 4 else x


def optimizer(net: nn.Module, rule: str, rate: float, **settings: object) -> torch.optim.Optimizer:
    if rule in ("sgd", "momentum"):
        return torch.optim.SGD(net.parameters(), rate, 0.9 if rule == "momentum" else 0, **settings)
    return {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[rule](net.parameters(), rate, **settings)


def tune() -> None:
    """The fastest settings that still compute in float32."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)


def graphed(work: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    """Captures a function's kernels as a CUDA graph. Each replay rewrites the tensor that it returned."""
    # Compiling, cuDNN's trials and the optimizer's first step cannot be captured, and must not run on the
    # default stream, which autograd would then wait on during the capture.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        result = work()

    def replay() -> torch.Tensor:
        graph.replay()
        return result

    # The graph holds bare addresses, so the tensors that the function closes over must outlive it.
    replay.__dict__["work"] = work
    return replay
