"""The bundled files. data/README.md gives their sources."""

from pathlib import Path

import numpy as np
import pandas as pd

FILES = {"iris": "iris.csv", "wine": "wine.csv", "winequality": "winequality-red.csv"}


def bundled(folder: str) -> Path:
    """`data` or `notebooks`: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def load_dataset(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return (X, y) for "iris", "wine" or "winequality"."""
    if name not in FILES:
        raise ValueError(f"there is no data set {name!r}; choose from {', '.join(FILES)}")
    table = pd.read_csv(bundled("data") / FILES[name], sep=";" if name == "winequality" else ",")
    return table.iloc[:, :-1].astype(float), table.iloc[:, -1]


def example_split() -> tuple[np.ndarray, np.ndarray]:
    """The training and test rows of the R study's worked iris example."""
    train = pd.read_csv(bundled("data") / "iris_example_split.csv")["training_row"].to_numpy()
    return train, np.setdiff1d(np.arange(150), train)


def published_accuracy() -> pd.DataFrame:
    """The R study's 648 accuracies, each with its setting and its number of splits."""
    return pd.read_csv(bundled("data") / "published_accuracy.csv")
