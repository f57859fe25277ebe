"""Process-level services for all other code: the clock, tasks, threads, caches, memory and feature gates.

Three modules deal with other people's code: `entry_points` finds plug-ins, `user_code` describes their exceptions, and
`user_code_thread` runs code that may hang.
"""
