"""The library API, which users import from `pipeline`: the embedded collector, and helpers that run without it."""
