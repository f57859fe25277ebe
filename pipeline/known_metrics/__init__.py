"""Knowledge of particular Prometheus exporters, such as the blank readings of DCGM."""
