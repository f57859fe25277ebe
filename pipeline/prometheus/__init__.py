"""Reads and writes Prometheus's exposition formats. A page is the body of one scrape. No I/O and no clock.

read.py (text) and protobuf.py both give a ParsedPage (page.py). For text, text_template.py reads what is unchanged,
and sections.py parses the rest with the grammar in lines.py. Both read values, timestamps and exemplars with tails.py.
Exporters use names.py, translate.py and write.py.
relabel.py and durations.py read the parts of Prometheus's config that several components share.
"""
