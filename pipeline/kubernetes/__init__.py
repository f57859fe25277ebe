"""A small Kubernetes client: credentials, compact records of objects, and watches that components share.

A component calls `watches.subscribe` with an `Access` (access.py, kubeconfig.py) and an `ObjectKind` (kinds.py).
reflector.py then lists and watches through api.py, and keeps each object as one of the records in records.py.
"""
