"""Time the fastest published recipe for 99% on MNIST (github.com/tuomaso/train_mnist_fast).

    python -m bench.peers.to99 torch
    python -m bench.peers.to99 torch-graph --device cuda

One epoch over all 60,000 images in batches of 256. The data is on the device and the weights are drawn
before the clock starts. The graph peers replay the whole epoch as one CUDA graph, and JAX runs it as one scan.
Each round is a seed, and prints its seconds and test accuracy.
"""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bench import data, layers
from bench.peers import serve

LAYERS = layers.parse("conv:24x5:valid,pool:2,relu,conv:32x3:valid,pool:2,relu,dense:256,relu", (28, 28, 1), 10)
BATCH, BETAS, PEAK_RATE = 256, (0.7, 0.9), 0.01


class Trainer(NamedTuple):
    reset: Callable[[int], None]  # from a seed
    train: Callable[[], object]  # and wait for the device
    classify: Callable[[np.ndarray], np.ndarray]


def one_cycle(steps: int) -> list[float]:
    """The rates of PyTorch's OneCycleLR."""
    corners = np.interp(np.arange(steps), [0, 0.3 * steps - 1, steps - 1], [0, 1, 2])
    floor = np.where(corners < 1, 1 / 25, 1 / 25e4)
    return (PEAK_RATE * (floor + (1 - floor) * (1 - np.cos(math.pi * corners)) / 2)).tolist()


def in_torch(peer: str, device: str, x: np.ndarray, y: np.ndarray) -> Trainer:
    import torch

    from bench.peers import torch_net

    def put(array: np.ndarray) -> torch.Tensor:
        return torch_net.channels_first(torch.from_numpy(array).to(device))

    torch_net.tune()
    net = torch_net.build(LAYERS).to(device, memory_format=torch.channels_last)
    adam = torch_net.optimizer(net, "adam", PEAK_RATE, betas=BETAS, fused=True, capturable=peer.endswith("graph"))
    batches = list(zip(put(x).split(BATCH), put(y).split(BATCH), one_cycle(math.ceil(len(x) / BATCH)), strict=True))

    def loss_of(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(net(images), labels)

    forward = torch.compile(loss_of, dynamic=False) if "compile" in peer else loss_of

    def epoch() -> torch.Tensor:
        for images, labels, rate in batches:
            adam.param_groups[0]["lr"] = rate  # a graph keeps each step's rate among its kernel's arguments
            adam.zero_grad(set_to_none=True)
            loss = forward(images, labels)
            loss.backward()
            adam.step()
        return loss.detach()

    def reset(seed: int) -> None:
        """In place, since a graph holds the addresses."""
        torch.manual_seed(seed)
        for module in net:
            if hasattr(module, "reset_parameters"):
                module.reset_parameters()
        for state in adam.state.values():
            for tensor in state.values():
                tensor.zero_()
        net[-1].bias[0].item()  # waits for the device

    @torch.no_grad()
    def classify(images: np.ndarray) -> np.ndarray:
        return torch.cat([net(some).argmax(1) for some in put(images).split(BATCH)]).cpu().numpy()

    train = torch_net.graphed(epoch) if peer.endswith("graph") else epoch
    return Trainer(reset, lambda: train().item(), classify)


def in_jax(device: str, x: np.ndarray, y: np.ndarray) -> Trainer:
    """A scan takes whole batches, so the last 96 images are left out."""
    import jax

    from bench.peers import jax_net

    jax_net.tune(device)
    steps, state = len(x) // BATCH, jax_net.start(LAYERS, "adam", 0)
    whole = (a[: steps * BATCH].reshape(steps, BATCH, *a.shape[1:]) for a in (x, y.astype(np.int32)))
    batches = jax.device_put((np.array(one_cycle(steps), np.float32), *whole))

    @jax.jit
    def epoch(state: jax_net.State, batches: tuple[jax.Array, ...]) -> jax_net.State:
        def step(state: jax_net.State, batch: tuple[jax.Array, ...]) -> tuple[jax_net.State, jax.Array]:
            return jax_net.advance(LAYERS, "adam", BETAS, state, *batch)

        return jax.lax.scan(step, state, batches, unroll=jax_net.unroll(device))[0]

    def reset(seed: int) -> None:
        nonlocal state
        state = jax.block_until_ready(jax_net.start(LAYERS, "adam", seed))

    def train() -> None:
        nonlocal state
        state = jax.block_until_ready(epoch(state, batches))

    def classify(images: np.ndarray) -> np.ndarray:
        return np.asarray(jax_net.logits(LAYERS, state.weights, jax.device_put(images), state.step)).argmax(1)

    return Trainer(reset, train, classify)


def centred(part: str) -> tuple[np.ndarray, np.ndarray]:
    images, labels = data.read_idx(data.MNIST, part)
    return (data.scaled(images) - 0.1307) / 0.3081, labels


def main() -> None:
    args = serve.parser(__doc__, ["torch", "torch-compile", "torch-graph", "torch-compile-graph", "jax"]).parse_args()
    rows, (images, labels) = centred("train"), centred("t10k")
    trainer = in_jax(args.device, *rows) if args.peer == "jax" else in_torch(args.peer, args.device, *rows)

    def run(seed: int) -> dict[str, float]:
        trainer.reset(seed)
        start = time.perf_counter()
        trainer.train()
        return {"seconds": time.perf_counter() - start, "accuracy": float((trainer.classify(images) == labels).mean())}

    serve.serve(args, run)


if __name__ == "__main__":
    main()
