"""A small table with a number, a category and missing values."""

import numpy as np
import pandas as pd


def houses(count, seed):
    """Return (a table, a price whose noise grows with the area, a noisy class)."""
    random = np.random.default_rng(seed)
    area, town = random.uniform(24, 191, count).round(1), random.choice(["Ayr", "Bath"], count)
    table = pd.DataFrame({"area": area, "town": town, "age": random.normal(40, 9, count).round(1)})
    table.loc[::17, "age"] = np.nan
    price = area * np.where(town == "Bath", 3, 2) + random.normal(size=count) * area / 6
    sold = np.where(random.random(count) < 1 / (1 + np.exp((110 - area) / 20)), "yes", "no")
    return table.set_axis([f"h{row}" for row in range(count)]), price, sold


X, PRICE, SOLD = houses(800, 0)
NEW, NEW_PRICE, NEW_SOLD = houses(3000, 1)
