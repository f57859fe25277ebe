"""Finds the targets of a job.

`manager` runs the job's discoverers (`file_sd`, `http_sd`, `dns_sd`, `kubernetes`) and updates its scrape pool.
`target_allocator` gets both jobs and targets from the operator. `refresh` and `group_parser` serve all of them.
"""
