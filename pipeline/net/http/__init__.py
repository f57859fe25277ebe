"""The HTTP client and the HTTP server."""
