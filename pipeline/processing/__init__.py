"""The framework that processors are built on.

A processor is plain code over a mutable view of a batch, written as steps that declare what they read and write.
Most of that work depends only on which series a batch holds (its layout), so the framework memoizes it.

To follow a batch, read in this order:

1. processor.py: `Processor`, the base class, and `StepProcessor`, which runs a list of steps.
2. step.py: `Step`, the `Cursor` that a step receives, and `walk`, which runs a step without memoization.
3. memoize/: `runner_for` decides from a step's declarations how often it has to run.
4. invalidation.py: expires memoized results that depend on external data, such as a pod's labels.

series_state.py and staleness/ serve stateful processors. The other modules implement settings that several
components share: `actions`, `include` and `exclude`, `match_type` and `aggregation_type`.
"""
