"""Finds targets in a Kubernetes cluster.

`discoverer` watches the API server. `group_builder` rebuilds the target groups of the objects that changed,
with the function that `roles` lists for each role.
"""
