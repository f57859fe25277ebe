"""Reads a protobuf page into the samples that a text page would have, plus native histograms.

`reader` goes through the page's families. `samples` reads one sample by sample, and defines the result. `values` is
its fast path, with the help of `outline` and `exemplars`. `natives` has both paths for a native histogram.
"""
