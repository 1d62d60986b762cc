"""From the same weights and batches, 20 steps leave every tensor within 1e-4 of PyTorch's, as a share of its norm.
The net has odd sizes: 13×17 images, 7 classes, batch 37. The second figure is a share of how far the tensor moved,
which may be 1e-3, so that a run that hardly moves cannot pass by standing still."""

import copy
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional
from torch.optim import lr_scheduler

from bench import data, kiln, layers
from bench.checks.common import Verdict
from bench.peers import torch_net

SHAPE, CLASSES, BATCH, STEPS, ROWS = (13, 17, 1), 7, 37, 20, 301  # the batches wrap round twice
LAYERS = "conv:5x3,relu,pool:2,conv:9x2,tanh,conv:6x3:valid,relu,dense:23,sigmoid"
LIMIT, MOVED_LIMIT = 1e-4, 1e-3

RATES = {"sgd": 0.3, "momentum": 0.05, "adam": 0.003, "adamw": 0.003}
EXTRAS: list[dict[str, Any]] = [
    {},
    {"weight_decay": 0.05},
    {"schedule": "cosine"},
    {"schedule": "onecycle"},
    {"label_smoothing": 0.1},
    {"loss": "sigmoid"},
    {"loss": "sigmoid", "label_smoothing": 0.1, "schedule": "onecycle", "weight_decay": 0.01},
]


def loss_of(logits: torch.Tensor, labels: torch.Tensor, settings: dict[str, Any]) -> torch.Tensor:
    smoothing = settings.get("label_smoothing", 0.0)
    if settings.get("loss") != "sigmoid":
        return functional.cross_entropy(logits, labels, label_smoothing=smoothing)
    # PyTorch has no smoothing for this loss, so the targets are those of the softmax loss. A row's loss is their sum.
    wanted = functional.one_hot(labels, CLASSES).to(logits) * (1 - smoothing) + smoothing / CLASSES
    return functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum") / len(labels)


def in_torch(net: torch.nn.Module, x: torch.Tensor, y: torch.Tensor, settings: dict[str, Any]) -> dict[str, Any]:
    """In float64, so that any rounding is Kiln's."""
    net, rate = copy.deepcopy(net).double(), settings["lr"]
    decay = {name: settings[name] for name in ["weight_decay"] if name in settings}  # else PyTorch's own default
    optimizer = torch_net.optimizer(net, settings["optimizer"], rate, **decay)
    match settings.get("schedule"):
        case "cosine":
            schedule = lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
        case "onecycle":
            schedule = lr_scheduler.OneCycleLR(optimizer, rate, STEPS, cycle_momentum=False)
        case _:
            schedule = lr_scheduler.ConstantLR(optimizer, 1)
    for rows in (torch.arange(STEPS * BATCH) % ROWS).view(STEPS, BATCH):
        optimizer.zero_grad()
        loss_of(net(x[rows]), y[rows], settings).backward()
        optimizer.step()
        schedule.step()
    return net.state_dict()


def check(scratch: Path, devices: list[str]) -> Iterator[Verdict]:
    rows, start = scratch / "rows.npz", scratch / "start.safetensors"
    data.save_made_up(rows, SHAPE, CLASSES, ROWS)
    images, labels = map(torch.from_numpy, data.made_up(SHAPE, CLASSES, ROWS))
    torch.manual_seed(1)
    net = torch_net.build(layers.parse(LAYERS, SHAPE, CLASSES))
    save_file(first := net.state_dict(), start)
    same = kiln.flags(data=rows, validation=0, init=start, shuffle=False, layers=LAYERS, batch=BATCH, steps=STEPS)

    for case, ((rule, rate), extras) in enumerate(itertools.product(RATES.items(), EXTRAS)):
        settings = {"optimizer": rule, "lr": rate, **extras}
        wanted = in_torch(net, torch_net.channels_first(images).double() / 255, labels, settings)
        for device in devices:
            out = scratch / f"{case}-{device}"
            kiln.train(*same, device=device, out=out, **settings)
            got = load_file(out / "model.safetensors")
            gaps = {name: (got[name] - tensor).norm() for name, tensor in wanted.items()}
            error = np.max([gap / wanted[name].norm() for name, gap in gaps.items()])
            of_move = np.max([gap / (wanted[name] - first[name]).norm() for name, gap in gaps.items()])
            figures = {"Device": device, "Error": f"{error:.1e}", "Of the move": f"{of_move:.1e}"}
            yield Verdict(" ".join([rule, *kiln.flags(**extras)]), figures, error <= LIMIT and of_move <= MOVED_LIMIT)
