"""Evaluates a trigger's PromQL by the answer rules: a fault is neither less load nor more, and idle reads 0.

`query` rewrites the short forms as PromQL, and `evaluate` runs the result. `plan` finds the leaves of the tree, and
`availability` takes their matches from `selection`, or refuses with a hint from `no_match`. `evaluator` extends the
engine: it gets series from `reader`, and leaves each `sum` and `count` to `totals`. `arithmetic` makes an idle
service read 0, `up` keeps that metric in step with held series, and `samples` prepares a range for the engine.

- leaf, term: a selector with the function over its range; as the tree has it, and with its matches.
- level: the number that a term gives one series. `over_time` computes it.
- share: a series' part of the mean of a total. `window_mean` computes it.
- moment: a time on the store's monotonic clock, in microseconds. The engine's `time` is Unix time, in milliseconds.
"""
