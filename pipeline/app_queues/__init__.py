"""The queues between the `app` receiver and exporter and the program that embeds the collector."""
