"""The queues between an embedded collector and the program around it.

The program sends to an `app` receiver through an `Inbox`, and reads from an `app` exporter through an `Outbox`. `Host`
owns them all. "The block" is the program's `with` or `async with` block, during which the collector runs.
"""
