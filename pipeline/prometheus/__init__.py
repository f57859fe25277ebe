"""Prometheus's text formats, read and written. No I/O and no clock."""
