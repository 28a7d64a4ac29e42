"""Splits, the accuracy tensor, intervals and the recommendation."""
