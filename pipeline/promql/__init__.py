"""PromQL, as Prometheus 3 defines it.

`parser` turns text into the tree of `ast`. `engine` runs instant and range queries with an `evaluator`, which reads
samples from a `storage.Queryable` and leaves the arithmetic to `operators`, `aggregations` and `functions`. Nothing
here does I/O or reads a clock. Times and durations are whole milliseconds.
"""
