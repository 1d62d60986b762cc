"""What the checks share: their verdict, and the inputs that they make up."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench import kiln


class Verdict(NamedTuple):
    case: str
    figures: dict[str, str]
    passed: bool  # written as "within the limit", so that NaN fails


def predictions(run: Path, inputs: Path, classes: list[str]) -> np.ndarray:
    """The probabilities that "train predict" gives, a column for each class."""
    return np.array(
        [[row["probabilities"][name] for name in classes] for row in kiln.run("predict", run, inputs).events]
    )


def customers(rows: int = 1500) -> pd.DataFrame:
    """A spreadsheet's export: an id, numbers of all sizes, categories, and empty cells in both kinds."""
    rng = np.random.default_rng(0)
    age, income, visits = rng.uniform(18, 80, rows).round(), rng.lognormal(10.5, 0.5, rows), rng.poisson(4, rows)
    region, plan = rng.integers(0, 5, rows), rng.integers(0, 3, rows)
    score = (age - 49) / 15 - (income - 41_000) / 20_000 + (visits - 4) / 3 + np.array([-2, 1, 0, 2, -1])[region] + plan
    table = pd.DataFrame(
        {
            "customer_id": rng.permutation(rows) + 10_000,
            "age": age,
            "region": np.array(["north", "south", "east", "west", "overseas"])[region],
            "income": income.round(2),
            "plan": np.array(["free", "plus", "team"])[plan],
            "visits": visits,
            "label": np.array(["left", "stayed", "upgraded"])[np.digitize(score + rng.logistic(0, 0.5, rows), [0, 3])],
        }
    )
    for column in "age", "income", "plan":
        table[column] = table[column].mask(rng.random(rows) < 0.1)
    return table
