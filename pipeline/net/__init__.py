"""The HTTP, gRPC and TLS code that components share."""
