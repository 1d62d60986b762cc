"""The short programs that a Python user would write in place of Kiln's commands, to be timed from start to exit.

    python -m bench.peers.everyday COMMAND PATH...

Each imports only what it needs, since importing is much of its time.
"""

import sys
from pathlib import Path
from typing import Any

BATCH = 256


def logistic_regression(table: Any) -> Any:
    """A fitted pipeline for a DataFrame with a column named label."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    features = table[[name for name in table if name != "label" and not name.endswith("_id")]]
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), list(features.select_dtypes("number"))),
        (OneHotEncoder(handle_unknown="ignore"), list(features.select_dtypes(exclude="number"))),
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000)).fit(table, table["label"])


def answers(session: Any, images: Any) -> Any:
    """The likeliest digit of each image, in batches that stay in the cache."""
    import numpy as np

    batches = np.split(images.reshape(-1, 1, 28, 28), range(BATCH, len(images), BATCH))
    return np.concatenate([session.run(["probabilities"], {"input": np.asarray(b, "f")})[0].argmax(1) for b in batches])


def confusion(session: Any, images: Any, labels: Any) -> Any:
    import numpy as np

    return np.bincount(10 * labels + answers(session, images), minlength=100).reshape(10, 10)


def export_onnx(model: Any, path: Path) -> None:
    import torch

    torch.onnx.export(
        model, torch.zeros(1, 1, 28, 28), path, input_names=["x"], dynamic_axes={"x": {0: "N"}}, dynamo=False
    )


def _session(run: Path) -> Any:
    import onnxruntime

    return onnxruntime.InferenceSession(run / "model.onnx")


def start() -> None:
    import onnxruntime

    print(onnxruntime.__version__)


def train(table: Path) -> None:
    import pickle

    import pandas as pd

    table.with_suffix(".pickle").write_bytes(pickle.dumps(logistic_regression(pd.read_csv(table))))


def predict(run: Path, inputs: Path) -> None:
    import numpy as np

    if inputs.suffix == ".png":
        from PIL import Image

        images = np.asarray(Image.open(inputs).convert("L").resize((28, 28)))[None]
    elif inputs.suffix == ".csv":
        import pandas as pd

        images = pd.read_csv(inputs, engine="pyarrow").to_numpy()
    else:
        images = np.load(inputs, mmap_mode="r")
    print("\n".join(f"{row},{label}" for row, label in enumerate(answers(_session(run), images).tolist(), 1)))


def evaluate(run: Path) -> None:
    from bench import data

    print(confusion(_session(run), *data.read_idx(data.MNIST, "t10k")))


def export(run: Path) -> None:
    from bench.peers.saved import SavedModel

    export_onnx(SavedModel(run), run / "from-torch.onnx")


if __name__ == "__main__":
    commands: dict[str, Any] = {command.__name__: command for command in (start, train, predict, evaluate, export)}
    commands[sys.argv[1]](*map(Path, sys.argv[2:]))
