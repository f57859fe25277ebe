"""Reads and writes Prometheus's exposition formats. A page is the body of one scrape. No I/O and no clock."""
