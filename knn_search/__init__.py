"""Faster routes to the very answers of knn_helpers, in little memory."""

from knn_search.index import Index
from knn_search.neighbourhoods import Neighbourhoods
from knn_search.routes import warm_up

__all__ = ["Index", "Neighbourhoods", "warm_up"]
