"""Reads YAML sources into typed settings, as the Collector's confmap does. Each error names its file and line.

`sources` fetches (`providers`), parses (`yaml_reader`), merges and expands (`expand`) them into a tree of `node`s.
`decode` turns that tree into `settings` classes, and `dump` and `schema` describe those.
"""
