"""Sends generated series to a real Prometheus 3 and to a collector, and compares their answers to generated queries.

`series` makes the data, `queries` the expressions, and `questions` the requests. `servers` runs both sides, and
`answers` says what counts as a difference. `scrapes` is a smaller comparison, in which both scrape the same pages.
"""
