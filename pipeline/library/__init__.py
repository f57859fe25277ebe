"""The library API, which users import from `pipeline`.

`collector` is the embedded collector, and `at_exit` stops one that a program leaves running. The rest work without a
collector: `otlp`, `records` and `page` convert data to or from a batch, and `ottl` transforms or filters one.
"""
