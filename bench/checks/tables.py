"""With no flags but --data and --test, the mean accuracy over ten 70/30 splits is at most a point below that of
scikit-learn's standardised LogisticRegression. The metrics of "train eval" are scikit-learn's, to 1e-5."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, metrics
from sklearn.model_selection import train_test_split

from bench import kiln
from bench.checks.common import Verdict, customers, predictions
from bench.peers.everyday import logistic_regression

SPLITS, POINT, LIMIT = 10, 0.01, 1e-5


def tables() -> Iterator[tuple[str, pd.DataFrame]]:
    for name in "iris", "wine", "breast_cancer", "digits":
        yield name, getattr(datasets, f"load_{name}")(as_frame=True).frame.rename(columns={"target": "label"})
    yield "customers (made up)", customers()


def metrics_error(run: Path, test: Path, labels: pd.Series) -> float:
    """The largest gap between a figure of "train eval" and scikit-learn's for the same predictions."""
    ours = kiln.run("eval", run, data=test).last
    classes = [row["class"] for row in ours["classes"]]
    probabilities, truth = predictions(run, test, classes), labels.astype(str).map(classes.index)
    answers = probabilities.argmax(1)
    theirs = {
        "accuracy": metrics.accuracy_score(truth, answers),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, answers),
        "macro_f1": metrics.f1_score(truth, answers, average="macro"),
        "loss": metrics.log_loss(truth, probabilities / probabilities.sum(1, keepdims=True)),
        "baseline": truth.value_counts(normalize=True).max(),
        "confusion": metrics.confusion_matrix(truth, answers),
    }
    per_class = ["precision", "recall", "f1", "rows"]
    theirs |= zip(per_class, metrics.precision_recall_fscore_support(truth, answers, zero_division=0), strict=True)
    ours |= {name: [row[name] for row in ours["classes"]] for name in per_class}
    return np.max([np.abs(np.subtract(ours[name], value)).max() for name, value in theirs.items()])


def check(scratch: Path, devices: list[str]) -> Iterator[Verdict]:
    training_path, test_path = scratch / "training.csv", scratch / "test.csv"
    for name, table in tables():
        ours, theirs, errors = [], [], []
        for seed in range(SPLITS):
            training, test = train_test_split(table, test_size=0.3, random_state=seed, stratify=table["label"])
            training.to_csv(training_path, index=False)
            test.to_csv(test_path, index=False)
            run = scratch / f"{name}-{seed}"
            ours.append(kiln.run(data=training_path, test=test_path, device=devices[0], out=run).last["test_accuracy"])
            theirs.append(logistic_regression(training).score(test, test["label"]))
            errors.append(metrics_error(run, test_path, test["label"]))
        error = np.max(errors)
        figures = {"Kiln": f"{np.mean(ours):.2%}", "scikit-learn": f"{np.mean(theirs):.2%}", "Metrics": f"{error:.1e}"}
        yield Verdict(name, figures, np.mean(ours) >= np.mean(theirs) - POINT and error <= LIMIT)
