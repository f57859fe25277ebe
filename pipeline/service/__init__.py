"""Finds the components that a config names, connects them, and starts and stops them."""
