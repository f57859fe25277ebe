"""A small Kubernetes client: credentials, compact records of objects, and watches that components share."""
