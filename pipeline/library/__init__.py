"""The collector as a library: the embedded collector, and parts that need none. Users import them from `pipeline`."""
