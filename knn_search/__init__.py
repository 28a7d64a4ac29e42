"""What happens around the code of knn_helpers: its very answers, sooner and in little memory."""

from knn_search.index import Index
from knn_search.left_out import LeftOut
from knn_search.neighbours import Neighbours
from knn_search.originals import shortcuts_off
from knn_search.routes import warm_up
from knn_search.sweep import Totals, sweep

__all__ = ["Index", "LeftOut", "Neighbours", "Totals", "shortcuts_off", "sweep", "warm_up"]
