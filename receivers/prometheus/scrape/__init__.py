"""Runs a job's scrapes.

`pool` keeps one scrape `loop` for each target. A loop waits for the `scheduler`, fetches with the `client`,
converts the response and sends the batch on.
"""
