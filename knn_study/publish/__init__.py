"""Run the notebooks, and write their pages and files."""
