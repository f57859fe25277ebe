"""Finds the components that a config names, connects them, and starts and stops them.

`config` loads a config with the classes from `registry`, `graph` builds and connects them, and `service` runs them.
"""
