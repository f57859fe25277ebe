"""Arithmetic on metric points: aggregation, deltas, resets, distributions and staleness."""
