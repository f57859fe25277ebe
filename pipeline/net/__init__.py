"""The HTTP, gRPC and TLS code that components share.

`settings` has the Collector's confighttp and configtls keys. `tls` turns them into SSL contexts, which `rotating`
rebuilds when a file changes. `http` and `grpc` hold the clients and servers, and the other modules serve both.
"""
