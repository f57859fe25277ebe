"""Turns a scraped page into a batch, with no I/O and no clock. Start at `converter`.

For each new line, `series` applies target labels, metric relabelling and limits, and `label_sets` keeps the result.
When the set of series changes, `scrape_cache` finds the new and the stale ones. Then `layout_builder` groups the
samples into metrics and points (with `metadata`, `metric_family` and `points`), and `groups` makes a
`chunk_template` of each resource. `shared_groups` may already have the grouping, from a page like this one.
At every scrape, the template is filled with the values (with `columns`, `exemplars` and `native_histograms`).

Throughout, an integer named `sample` is an index into the scrape's list of values.
"""
