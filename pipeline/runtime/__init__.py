"""Process-level services for all other code: the clock, tasks, threads, caches, memory and feature gates."""
