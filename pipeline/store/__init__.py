"""Recent samples, and the state of the sources that sent them.

It does no I/O and reads no clock: each call is told the time. Times are whole microseconds. `now` and what is
named `heard`, `born`, `marked`, `*_at` or `*_since` are arrivals, by our monotonic clock. A `time` is a sender's.
"""
