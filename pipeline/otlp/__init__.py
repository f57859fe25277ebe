"""OTLP's wire formats, read and written. No I/O and no clock.

decode.py and encode.py convert between requests and batches. passthrough.py carries a request undecoded, once
validate.py has checked it. The caching_* modules skip work for senders that repeat their series, and decoded_size.py
rejects a request that would take too much memory.
"""
