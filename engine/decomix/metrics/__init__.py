"""Correlations, errors and distances between two sets of estimates."""

from decomix.metrics.base import METRICS, Metric, compare, metric

__all__ = ["METRICS", "Metric", "compare", "metric"]
