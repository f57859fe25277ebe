"""The data model, in place of the Collector's pdata. No I/O and no clock.

Read layout.py and batch.py first. view.py makes a batch editable for processors, and batch_view/ for users' code.
"""
