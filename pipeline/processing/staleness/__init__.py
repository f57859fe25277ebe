"""Ends the right output series when a staleness marker arrives for an input series.

A marker has no value, and may arrive after the pod is gone or apart from the other inputs of an aggregate. Running
the processor on it is then not enough, so these modules track which output series each input series has produced.
"""
