"""Time a training step of any net in PyTorch, JAX or NumPy.

    python -m bench.peers.steps jax --layers dense:256,relu --optimizer adam --lr 0.001 --steps 1000
    python -m bench.peers.steps torch --layers conv:32x3,relu,pool:2 --shape 32x32x3 --classes 47 --steps 50

  numpy, *-by-hand      gradients written out, for linear models
  torch                 eager, with a fused optimizer
  torch-compile         the forward and backward passes compiled
  torch-*graph          as those two, with 20 steps in a CUDA graph; PyTorch's sweep is always by hand
  jax                   a jitted scan over many steps
  jax-step              a jitted step, called from Python

Arithmetic is float32, never TF32. The data is on the device before the clock starts; picking each batch's
rows is timed. Each round prints the seconds of one step.
"""

import importlib
import time
from pathlib import Path

import numpy as np

from bench import data, layers
from bench.peers import serve
from bench.peers.job import Job

PEERS = ["numpy", "jax", "jax-step", "jax-by-hand"]
PEERS += ["torch", "torch-compile", "torch-graph", "torch-compile-graph", "torch-by-hand"]
PARTS = 10  # of a round; the short round takes one, twice


def batch_rows(count: int, steps: int, batch: int) -> np.ndarray:
    rng = np.random.default_rng(1)
    epochs = [rng.permutation(count) for _ in range(steps * batch // count + 1)]
    return np.concatenate(epochs)[: steps * batch].reshape(PARTS, -1, batch)


def main() -> None:
    parser = serve.parser(__doc__, PEERS)
    parser.add_argument("--data", type=Path, default=data.MNIST, help="a folder of gzipped IDX files (MNIST)")
    parser.add_argument("--shape", help="of made-up rows in place of --data, such as 1024 or 32x32x3")
    parser.add_argument("--rows", type=int, default=10_000, help="how many rows to make up")
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--layers", default="", help="hidden layers, as Kiln writes them")
    parser.add_argument("--batch", type=int, default=100)
    parser.add_argument("--optimizer", choices=["sgd", "momentum", "adam", "adamw"], default="sgd")
    parser.add_argument("--lr", default="0.5", help="a list makes a sweep of linear models")
    parser.add_argument("--steps", type=int, default=1000, help="of a round: a multiple of 10, or with graphs of 200")
    args = parser.parse_args()
    if args.steps % (PARTS * 20 if args.peer.endswith("graph") else PARTS):
        parser.error("--steps must be a multiple of 10, or with graphs of 200")

    if args.shape:
        x, y = data.made_up(tuple(map(int, args.shape.split("x"))), args.classes, args.rows)
    else:
        x, y = (array[data.VALIDATION_ROWS :] for array in data.read_idx(args.data, "train"))
    net = layers.parse(layers.pool_first(args.layers), x.shape[1:], args.classes)
    x = x.reshape(len(x), -1) if net[0].kind == "dense" else x
    rates, rows = [float(rate) for rate in args.lr.split(",")], batch_rows(len(x), args.steps, args.batch)
    framework = importlib.import_module(f"bench.peers.{args.peer.split('-')[0]}_steps")
    train = framework.prepare(Job(args.peer, args.device, net, args.optimizer, rates, x, y, rows))

    def timed(parts: int) -> dict[str, float]:
        start = time.perf_counter()
        loss = train(parts)
        return {"seconds": (time.perf_counter() - start) / (parts * rows.shape[1]), "loss": loss}

    def run(number: int) -> dict[str, float]:
        return timed(PARTS) if number else min(timed(1), timed(1), key=lambda figures: figures["seconds"])

    serve.serve(args, run)


if __name__ == "__main__":
    main()
