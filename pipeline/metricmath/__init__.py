"""Arithmetic on metric points: deltas, resets, distributions and staleness."""
