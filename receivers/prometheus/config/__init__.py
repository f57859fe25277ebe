"""The receiver's settings, and the Prometheus config inside them. Start at `settings`."""
