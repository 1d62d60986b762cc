"""Training steps in PyTorch: eager or compiled, and launched one by one or as CUDA graphs."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.nn.functional import cross_entropy

from bench import data
from bench.peers import torch_net
from bench.peers.job import Job, Train

STEPS_A_GRAPH = 20


class Trainer(NamedTuple):
    step: Callable[[torch.Tensor], torch.Tensor]  # trains on the rows with these numbers
    loss: Callable[[torch.Tensor], float]  # from what a step gave


def by_autograd(job: Job, x: torch.Tensor, y: torch.Tensor) -> Trainer:
    net = torch_net.build(job.layers).to(job.device, memory_format=torch.channels_last)
    capturable = {"capturable": True} if job.peer.endswith("graph") and "adam" in job.optimizer else {}
    optimizer = torch_net.optimizer(net, job.optimizer, job.rates[0], fused=True, **capturable)

    def loss_of(rows: torch.Tensor) -> torch.Tensor:
        return cross_entropy(net(torch_net.channels_first(x.index_select(0, rows))), y.index_select(0, rows))

    forward = torch.compile(loss_of, dynamic=False) if "compile" in job.peer else loss_of

    def step(rows: torch.Tensor) -> torch.Tensor:
        optimizer.zero_grad(set_to_none=True)
        loss = forward(rows)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return Trainer(step, float)


def by_hand(job: Job, x: torch.Tensor, y: torch.Tensor) -> Trainer:
    """A sweep is one wide matrix. Only the last step's loss is worked out, from its gradient."""
    job.require_linear()
    batch, models, classes = job.rows.shape[2], len(job.rates), job.layers[0].gives[0]
    w, b = x.new_zeros(models * classes, x.shape[1]), x.new_zeros(models * classes, 1)
    scale, minus_one = x.new_tensor(job.rates).view(-1, 1, 1) / batch, x.new_full((models, 1, batch), -1)

    # Rows run along the last axis, where even ten classes fill the vector registers.
    def step(rows: torch.Tensor) -> torch.Tensor:
        inputs, labels = x.index_select(0, rows), y.index_select(0, rows).expand(models, 1, batch)
        p = torch.addmm(b, w, inputs.T).view(models, classes, batch).softmax(1)
        gradient = p.scatter_add_(1, labels, minus_one).mul_(scale).view(-1, batch)
        w.addmm_(gradient, inputs, alpha=-1)
        b.sub_(gradient.sum(1, keepdim=True))
        return gradient

    def loss(gradient: torch.Tensor) -> float:
        return -(gradient.view(models, classes, batch) / scale).amin(1).log1p().mean().item()

    return Trainer(torch.compile(step, dynamic=False) if "compile" in job.peer else step, loss)


def prepare(job: Job) -> Train:
    torch_net.tune()
    x, y, rows = (torch.from_numpy(array).to(job.device) for array in (data.scaled(job.x), job.y, job.rows))
    step, loss = (by_hand if job.peer == "torch-by-hand" or len(job.rates) > 1 else by_autograd)(job, x, y)

    def take(batches: torch.Tensor) -> torch.Tensor:
        for batch in batches:
            result = step(batch)
        return result

    if not job.peer.endswith("graph"):
        return lambda parts: loss(take(rows[:parts].flatten(0, 1)))

    current = rows[0, :STEPS_A_GRAPH].clone()
    replay = torch_net.graphed(lambda: take(current))

    def train(parts: int) -> float:
        for batches in rows[:parts].view(-1, *current.shape):
            current.copy_(batches)
            result = replay()
        return loss(result)

    return train
