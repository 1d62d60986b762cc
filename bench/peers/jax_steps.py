"""Training steps in JAX: many in one scan, or one a call."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.peers import jax_net
from bench.peers.job import Job, Train

Advance = Callable[[Any, jax.Array, jax.Array], tuple[Any, jax.Array]]  # a state and a batch, to the next and the loss


def by_autograd(job: Job) -> tuple[Any, Advance]:
    """A sweep is a vmap."""
    state, rate = jax_net.start(job.layers, job.optimizer, seed=1), job.rates[0]
    advance = partial(jax_net.advance, job.layers, job.optimizer, (0.9, 0.999))
    if len(job.rates) > 1:
        state, rate = jax.tree.map(lambda a: jnp.stack([a] * len(job.rates)), state), jnp.asarray(job.rates)
        advance = jax.vmap(advance, (0, 0, None, None))
    return state, lambda state, x, y: advance(state, rate, x, y)


def by_hand(job: Job) -> tuple[Any, Advance]:
    """A sweep is one wide matrix. Rows run along the last axis, where even ten classes fill the vector registers."""
    job.require_linear()
    batch, models, classes = job.rows.shape[2], len(job.rates), job.layers[0].gives[0]
    scale = jnp.asarray(job.rates).reshape(-1, 1, 1) / batch

    def advance(state: Any, x: jax.Array, y: jax.Array) -> tuple[Any, jax.Array]:
        w, b = state
        error = jax.nn.softmax((w @ x.T + b).reshape(models, classes, batch), 1) - jax.nn.one_hot(y, classes, axis=0)
        gradient = (error * scale).reshape(-1, batch)
        return (w - gradient @ x, b - gradient.sum(1, keepdims=True)), -jnp.log1p(error.min(1)).mean()

    return (jnp.zeros((models * classes, job.x.shape[1])), jnp.zeros((models * classes, 1))), advance


def prepare(job: Job) -> Train:
    jax_net.tune(job.device)
    state, advance = (by_hand if job.peer == "jax-by-hand" else by_autograd)(job)

    # The data is an argument, or XLA would compile it into the program. Pixels are gathered as bytes.
    def step(state: Any, rows: jax.Array, x: jax.Array, y: jax.Array) -> tuple[Any, jax.Array]:
        x, y = (array.at[rows].get(mode="promise_in_bounds") for array in (x, y))
        return advance(state, x * jnp.float32(1 / 255) if x.dtype == np.uint8 else x, y)

    # The last step stands apart, so that XLA can drop the loss of all the others.
    def scan(state: Any, rows: jax.Array, x: jax.Array, y: jax.Array) -> tuple[Any, jax.Array]:
        unroll = jax_net.unroll(job.device)
        state, _ = jax.lax.scan(lambda state, rows: (step(state, rows, x, y)[0], None), state, rows[:-1], unroll=unroll)
        return step(state, rows[-1], x, y)

    stepwise = job.peer == "jax-step"
    call = jax.jit(step if stepwise else scan, donate_argnums=0)
    calls = [[jnp.asarray(rows) for rows in (part if stepwise else [part])] for part in job.rows.astype(np.int32)]
    x, y = jnp.asarray(job.x), jnp.asarray(job.y.astype(np.int32))

    def train(parts: int) -> float:
        nonlocal state
        for part in calls[:parts]:
            for rows in part:
                state, loss = call(state, rows, x, y)
        return float(np.asarray(loss).mean())

    return train
