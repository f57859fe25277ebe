"""Compares which queries our parser and that of Prometheus 3 accept, and the trees that they build."""
