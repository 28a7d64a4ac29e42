"""What the notebooks show: sentences, tables, plots and cross-checks."""
