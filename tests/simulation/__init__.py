"""Seeded histories of a cluster, with the scaler's answers checked against the true load.

    python -m tests.simulation --seed 0 --histories 1000
    python -m tests.simulation --show 17

generate.py makes a `History` (world.py) from a seed, and collectors.py works out what is scraped and when it arrives.
driver.py plays that to the real scaler. oracle.py judges each answer, from the true load (bounds.py) and from what had
reached the scaler by then (evidence.py). Only driver.py and otlp.py import the product.
"""
