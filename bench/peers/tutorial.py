"""TensorFlow 1's softmax tutorial as a whole program, to be timed from start to exit.

It prints the test accuracy, and the seconds that the session took for each step that it was fed.
"""

import argparse
import json
import time

import numpy as np
import tensorflow.compat.v1 as tf

from bench import data


def flat(part: str) -> tuple[np.ndarray, np.ndarray]:
    images, labels = data.read_idx(data.MNIST, part)
    return data.scaled(images).reshape(-1, 784), labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--batch", type=int, default=100)
    args = parser.parse_args()
    steps, batch = args.steps, args.batch
    images, labels = (array[data.VALIDATION_ROWS :] for array in flat("train"))
    test_images, test_labels = flat("t10k")

    tf.disable_eager_execution()
    pixels, wanted = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.float32, [None, 10])
    odds = tf.nn.softmax(pixels @ tf.Variable(tf.zeros([784, 10])) + tf.Variable(tf.zeros([10])))
    descend = tf.train.GradientDescentOptimizer(0.5).minimize(-tf.reduce_mean(tf.reduce_sum(wanted * tf.log(odds), 1)))

    rng, one_hot = np.random.default_rng(1), np.eye(10, dtype=np.float32)
    order = np.concatenate([rng.permutation(len(images)) for _ in range(steps * batch // len(images) + 1)])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        start = time.perf_counter()
        for rows in order[: steps * batch].reshape(steps, batch):
            session.run(descend, {pixels: images[rows], wanted: one_hot[labels[rows]]})
        step_seconds = (time.perf_counter() - start) / steps
        accuracy = (session.run(odds, {pixels: test_images}).argmax(1) == test_labels).mean()
    print(json.dumps({"accuracy": float(accuracy), "step_seconds": step_seconds}))


if __name__ == "__main__":
    main()
