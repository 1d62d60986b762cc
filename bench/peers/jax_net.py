"""Kiln's layers and optimizers in JAX."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bench.layers import Layer

Weights = dict[int, tuple[jax.Array, jax.Array]]  # the weight and bias of each layer that has them


class State(NamedTuple):
    weights: Weights
    first: Weights | None
    second: Weights | None
    step: jax.Array


def tune(device: str) -> None:
    """Computes in float32, and fails where JAX would quietly take another device."""
    jax.config.update("jax_platforms", device)
    jax.config.update("jax_default_matmul_precision", "highest")


def unroll(device: str) -> int:
    """XLA makes a CUDA graph of a loop's body, so on a card the body is 20 steps."""
    return 20 if device == "cuda" else 1


def start(layers: list[Layer], rule: str, seed: int) -> State:
    """Weights drawn as PyTorch draws them."""
    rng = np.random.default_rng(seed)

    def draw(layer: Layer, *shape: int) -> jax.Array:
        return jnp.asarray(rng.uniform(-1, 1, (*shape, layer.gives[-1])) / layer.fan_in**0.5, jnp.float32)

    weights = {}
    for i, layer in enumerate(layers):
        if layer.weighted:
            inputs = (layer.side, layer.side, layer.takes[2]) if layer.kind == "conv" else (layer.fan_in,)
            weights[i] = draw(layer, *inputs), draw(layer)
    first, second = (jax.tree.map(jnp.zeros_like, weights) for _ in range(2))
    return State(weights, None if rule == "sgd" else first, second if "adam" in rule else None, jnp.int32(0))


def logits(layers: list[Layer], weights: Weights, x: jax.Array, step: jax.Array) -> jax.Array:
    for i, layer in enumerate(layers):
        match layer.kind:
            case "dense":
                x = x.reshape(len(x), -1) @ weights[i][0] + weights[i][1]
            case "conv":
                padding, layout = "VALID" if layer.valid else "SAME", ("NHWC", "HWIO", "NHWC")
                x = jax.lax.conv_general_dilated(x, weights[i][0], (1, 1), padding, dimension_numbers=layout)
                x += weights[i][1]
            case "pool":
                (height, width, channels), side = layer.gives, layer.side
                x = x[:, : height * side, : width * side].reshape(-1, height, side, width, side, channels).max((2, 4))
            case "dropout":
                kept = jax.random.bernoulli(jax.random.fold_in(jax.random.key(i), step), 1 - layer.rate, x.shape)
                x = x * kept / (1 - layer.rate)
            case _:
                x = getattr(jax.nn, layer.kind)(x)
    return x


def advance(
    layers: list[Layer], rule: str, betas: tuple[float, float], state: State, rate: Any, x: jax.Array, y: jax.Array
) -> tuple[State, jax.Array]:
    """One step on a batch, and its loss."""

    def loss_of(weights: Weights) -> jax.Array:
        logs = jax.nn.log_softmax(logits(layers, weights, x, state.step))
        return -(logs * jax.nn.one_hot(y, logs.shape[1])).sum(1).mean()

    loss, direction = jax.value_and_grad(loss_of)(state.weights)
    (weights, first, second, step), (beta1, beta2) = state, betas
    step += 1
    if rule == "adamw":
        weights = jax.tree.map(lambda w: w * (1 - 0.01 * rate), weights)
    if rule == "momentum":
        direction = first = jax.tree.map(lambda m, g: beta1 * m + g, first, direction)
    elif rule != "sgd":
        first = jax.tree.map(lambda m, g: beta1 * m + (1 - beta1) * g, first, direction)
        second = jax.tree.map(lambda v, g: beta2 * v + (1 - beta2) * g * g, second, direction)
        direction = jax.tree.map(lambda m, v: m / (jnp.sqrt(v) + 1e-8), first, second)
        rate = rate * jnp.sqrt(1 - beta2**step) / (1 - beta1**step)
    return State(jax.tree.map(lambda w, d: w - rate * d, weights, direction), first, second, step), loss
