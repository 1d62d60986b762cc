"""onnxruntime on "train export", and PyTorch on model.safetensors, give the probabilities of "train predict" to 1e-5.
Each ONNX file also passes onnx.checker's full check."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd

from bench import data, kiln
from bench.checks.common import Verdict, customers, predictions
from bench.peers.saved import SavedModel

LIMIT = 1e-5
PRESETS = "softmax", "logistic", "mlp", "cnn", "convnet", "fast", "best"
MADE_UP: list[tuple[str, tuple[int, ...], int, dict[str, object]]] = [  # the case, its rows, classes and settings
    ("colour, even kernel", (13, 17, 3), 7, {"layers": "conv:6x4,relu,pool:2,conv:5x2:valid,tanh", "centre": True}),
    ("odd pool, sigmoid", (19, 16, 1), 5, {"layers": "conv:4x2,pool:3,dense:9,sigmoid", "centre": True}),
    ("two-class logistic", (21,), 2, {"model": "logistic"}),
]


def encoded(table: pd.DataFrame, training: pd.DataFrame, names: list[str]) -> np.ndarray:
    """A table as the columns that the ONNX file names: "age", "age missing", "region=north"."""

    def column(name: str) -> pd.Series:
        if name in table:
            return table[name].fillna(training[name].mean())
        if "=" in name:
            source, category = name.split("=")
            return table[source].fillna("") == category
        return table[name.removesuffix(" missing")].isna()

    return np.stack([column(name).to_numpy(np.float32) for name in names], 1)


def compare(case: str, run: Path, inputs: np.ndarray | pd.DataFrame, training: pd.DataFrame | None = None) -> Verdict:
    kiln.run("export", run, onnx=run / "model.onnx")
    onnx.checker.check_model(run / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(run / "model.onnx")
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    if isinstance(inputs, pd.DataFrame):
        inputs.to_csv(path := run / "inputs.csv", index=False)
        rows = encoded(inputs, training, metadata["columns"])
    else:
        np.save(path := run / "inputs.npy", inputs)
        rows = np.moveaxis(inputs, 3, 1).astype(np.float32) if inputs.ndim == 4 else inputs

    ours = predictions(run, path, metadata["classes"])
    theirs = {"onnxruntime": session.run(None, {"input": rows})[0], "PyTorch": SavedModel(run).probabilities(rows)}
    errors = {name: np.abs(probabilities - ours).max() for name, probabilities in theirs.items()}
    # A model that gives every row the same answer would agree whatever became of the inputs.
    spread = np.ptp(ours, axis=0).max()
    figures = {name: f"{error:.1e}" for name, error in errors.items()} | {"Spread of answers": f"{spread:.2f}"}
    return Verdict(case, figures, all(error <= LIMIT for error in errors.values()) and spread > 0.1)


def check(scratch: Path, devices: list[str]) -> Iterator[Verdict]:
    def trained(case: str, **settings: object) -> tuple[str, Path]:
        kiln.train(**{"steps": 150, "batch": 32, "device": devices[0], "out": scratch / case, **settings})
        return case, scratch / case

    digits = data.read_idx(data.MNIST, "t10k")[0][:301]
    for preset in PRESETS:
        yield compare(*trained(preset, model=preset), digits)
    yield compare(*trained("centred pixels", model="mlp", centre=True), digits)

    for case, shape, classes, settings in MADE_UP:
        data.save_made_up(scratch / "rows.npz", shape, classes, 500)
        run = trained(case, data=scratch / "rows.npz", optimizer="adam", lr=0.01, **settings)
        yield compare(*run, data.made_up(shape, classes, 101)[0])

    training, others = customers()[:1000], customers()[1000:].copy()
    others.loc[others.index[:5], "region"] = "unheard of"
    training.to_csv(scratch / "table.csv", index=False)
    for preset in "softmax", "mlp":
        run = trained(f"table, {preset}", model=preset, data=scratch / "table.csv", validation=0)
        yield compare(*run, others, training)
