"""From a table to predictions: filling, scaling, algorithms, measures and estimators."""
