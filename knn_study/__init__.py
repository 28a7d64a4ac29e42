"""Experiments with k nearest neighbours, on the bundled data sets or on your own table."""

import lazy_loader

# The names are listed in __init__.pyi. Each loads on first use, so that nobody waits for
# scikit-learn or xarray without needing them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
