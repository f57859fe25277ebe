"""OTLP's wire formats, read and written. No I/O and no clock."""
