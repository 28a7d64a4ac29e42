"""Faster routes to the very same neighbours as `knn_helpers.plain_search`."""

from knn_search.index import Index, warm_up

__all__ = ["Index", "warm_up"]
