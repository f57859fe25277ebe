"""Reads YAML sources into typed settings, as the Collector's confmap does. Each error names its file and line."""
