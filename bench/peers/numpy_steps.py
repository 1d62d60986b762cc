"""Linear models in NumPy, with the gradients written out. A sweep is one wide matrix."""

import numpy as np

from bench import data
from bench.peers.job import Job, Train


def prepare(job: Job) -> Train:
    job.require_linear()
    x, y, batch, models = data.scaled(job.x), job.y, job.rows.shape[2], len(job.rates)
    w = np.zeros((x.shape[1], models * job.layers[0].gives[0]), np.float32)
    b = np.zeros(w.shape[1], np.float32)
    scale, each = np.array(job.rates, np.float32)[:, None] / batch, np.arange(batch)

    def train(parts: int) -> float:
        nonlocal w, b
        for rows in job.rows[:parts].reshape(-1, batch):
            inputs, labels = x.take(rows, 0), y.take(rows)
            flat = inputs @ w
            flat += b
            p = flat.reshape(batch, models, -1)
            p -= p.max(2, keepdims=True)
            np.exp(p, out=p)
            p /= p.sum(2, keepdims=True)
            picked = p[each, :, labels]
            p[each, :, labels] = picked - 1
            p *= scale
            w -= inputs.T @ flat
            b -= flat.sum(0)
        return float(-np.log(picked).mean())

    return train
