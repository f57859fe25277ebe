"""Runs a job's scrapes: a pool with one scraper for each target."""
