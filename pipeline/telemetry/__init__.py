"""The collector's own logs and meters, and the redaction of secrets."""
