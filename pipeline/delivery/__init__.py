"""Queueing, retrying and counting, written once for all exporters, like the Collector's exporterhelper.

Start with exporter.py. A batch waits in sending_queue.py, which uses partitions.py, pacing.py and overflow.py. With
`storage` set, persistent_queue.py also writes it to a queue_file.py. The other modules serve particular exporters.
"""
