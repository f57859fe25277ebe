# Differences that generated cases found, made small.
empty_exemplar_labels:
  format: openmetrics
  pages: ["a 1 # {trace_id=\"abc\",span_id=\"\"} 1\nb 1 # {trace_id=\"\",who=\"\"} 1\n# EOF\n"]
repeated_label_in_a_dropped_series:
  job: {metric_relabel_configs: [{action: drop, source_labels: [x], regex: "1"}]}
  pages: ["a{x=\"1\",x=\"2\"} 1\nb 2\n", "a{x=\"2\",x=\"1\"} 1\nb 2\n"]
repeated_label_that_is_removed:
  job: {metric_relabel_configs: [{action: labeldrop, regex: x}, {target_label: y, replacement: new}]}
  pages: ["a{x=\"1\",x=\"2\"} 1\n", "a{y=\"1\",y=\"2\"} 1\n", "a{job=\"1\",job=\"2\"} 1\n"]
quantile_that_is_nan: {pages: ["# TYPE a summary\na{quantile=\"0.5\"} 1\na{quantile=\"NaN\"} 2\na_count 4\n"]}
quantile_value_of_minus_zero: {pages: ["# TYPE a summary\na{quantile=\"0.5\"} -0\na_sum -0\na_count 4\n"]}
bound_that_is_nan:
  pages: ["# TYPE a histogram\na_bucket{le=\"-1\"} 1\na_bucket{le=\"NaN\"} 5\na_count 10\n", "# TYPE a histogram\na_bucket{le=\"-1\"} 5\na_bucket{le=\"NaN\"} 1\na_count 10\n"]
last_bucket_twice:
  we_differ: "Of two buckets with one bound, the last is used."
  pages: ["# TYPE a histogram\na_bucket{le=\"+Inf\"} 1 1600000001250\na_bucket{le=\"+Inf\"} 2 1600000001250\na_count 3 1600000001250\n"]
scope_without_a_point:
  format: openmetrics
  pages: ["# TYPE a counter\na_created{otel_scope_name=\"lib\"} 1\n# EOF\n"]
newline_in_a_quoted_family:
  pages:
    - {format: openmetrics, body: "# TYPE \"a\nb\" counter\nc 1\n# EOF\n"}
    - "# TYPE \"a\nb\" counter\n{\"a\nb\"} 1\n"
    - "# TYPE \"a\nb\" counter\n{\"a\nb\"} 2\n"
future_sample_counts_towards_the_limit: {we_differ: "A sample that is too far ahead does not count towards sample_limit.", job: {sample_limit: 1}, pages: ["a 1 9000000000000\nb 1\n", "b 1\na 1 9000000000000\n"]}
legacy_template_outside_replace:
  job: {metric_name_validation_scheme: legacy, metric_relabel_configs: [{action: uppercase, source_labels: [x], target_label: "made_$$1"}]}
  pages: ["a 1\n"]
labelmap_to_nothing: {job: {metric_relabel_configs: [{action: labelmap, regex: x, replacement: ""}]}, pages: ["a 1\n"]}
part_of_a_histogram_before_its_type: {pages: ["b_sum{n=\"1\"} 1\n# TYPE b histogram\nb_sum{n=\"2\"} 2\nb_count{n=\"2\"} 5\n"]}
gauge_before_the_type_of_a_summary: {we_differ: "A sample whose suffix does not belong to its family's type is a metric of its own.", pages: ["a 1\n# TYPE a summary\na_sum 2\na_count 3\n"]}
labelmap_takes_added_labels_last:
  job: {metric_relabel_configs: [{target_label: b, replacement: late}, {action: labelmap, regex: "pod|job", replacement: x}, {action: labelmap, regex: "b|job|pod", replacement: y}]}
  pages: ["a{b=\"1\",pod=\"2\"} 1\n"]
scope_with_only_a_broken_point: {pages: ["# TYPE a histogram\na_bucket{otel_scope_name=\"lib\",le=\"1\"} 3\na_count{otel_scope_name=\"lib\"} 1\n"]}
skipped_samples_going_stale:
  pages: ["# TYPE b summary\nb{quantile=\"0.5\"} 0 1600000000250\nb{quantile=\"0.99\"} 0\nb_count 0\n", "c 1\n"]
skipped_samples_are_never_known:
  pages:
    - &skipped "# TYPE b summary\nb{quantile=\"0.5\"} 0 1600000000250\nb{quantile=\"0.99\"} 0\nb_count 0\n# TYPE c summary\nc{quantile=\"x\"} 1\nc 1\nc_count 1\n"
    - *skipped
    - "d 1\n"
exemplar_of_a_skipped_sample: {format: openmetrics, pages: ["# TYPE h histogram\nh_count 4 1600000000\nh_sum 1 1000 # {a=\"b\"} 2\ng 1 1600000000\ng 2 1000 # {a=\"b\"} 2\n# EOF\n"]}
text_after_a_timestamp: {format: openmetrics, pages: ["a 4 16000 00000\n# EOF\n", "b 4 16000 \n# EOF\n"]}
trimmed_to_nothing: {format: openmetrics, receiver: {trim_metric_suffixes: true}, pages: ["# UNIT _x x\n_x 1\nends_ 2\n# TYPE _total counter\n_total 3\n# TYPE c__total counter\nc__total 4\n# EOF\n"]}
same_line_before_and_after_its_type:
  we_differ: "A sample whose suffix does not belong to its family's type is a metric of its own."
  pages: ["s{quantile=\"1\"} 8\n# TYPE s summary\ns{quantile=\"1\"} 8\ns_count 8\n", "# TYPE s summary\ns{quantile=\"1\"} 8\ns_count 8\n", ""]
line_that_gains_a_type:
  pages: ["b_bucket{le=\"1\"} 1\nb_count 1\n", "# TYPE b histogram\nb_bucket{le=\"1\"} 1\nb_count 1\n", "# TYPE b_bucket gauge\nb_bucket{le=\"1\"} 1\n"]
line_that_comes_back_with_a_type:
  pages: ["b_bucket{le=\"1\"} 1\n", "x 1\n", "# TYPE b histogram\nb_bucket{le=\"1\"} 1\nb_count 1\n", "# TYPE b_bucket gauge\nb_bucket{le=\"1\"} 1\n"]
future_sample_stays_known: {pages: ["a 1\nb 1\n", "a 1 9000000000000\nb 1\n", "a 1 9000000000000\nb 1\n", "a 1\nb 1\n"]}
skipped_sample_that_was_once_used:
  pages:
    - "# TYPE a summary\na_sum 1\na_count 2\n"
    - &apart "# TYPE a summary\na_sum 1 1600000000000\na_count 2\n"
    - *apart
    - "b 1\n"
skipped_sample_on_a_page_that_fails:
  job: {track_timestamps_staleness: true}
  pages: ["# TYPE a summary\na_count 2 1600000000000\na_created 1 1000\nbad\n", "b 1\n"]
type_after_a_rejected_series:
  we_differ: "A sample whose suffix does not belong to its family's type is a metric of its own."
  pages: ["# TYPE a summary\na_count 2\n", "# TYPE a gauge\na{x=\"1\",x=\"2\"} 1\n# TYPE a summary\n"]
created_after_a_second_type:
  we_differ: "A sample whose suffix does not belong to its family's type is a metric of its own."
  format: openmetrics
  pages: ["# TYPE a info\na_info 1\n# TYPE a histogram\na_count 3\na_created 5\n# TYPE b info\nb_info 1\n# TYPE b gauge\nb_created 5\n# EOF\n"]
histogram_goes_on_after_a_second_type:
  we_differ: "A sample whose suffix does not belong to its family's type is a metric of its own."
  format: openmetrics
  pages: ["# TYPE a histogram\na_bucket{le=\"1\"} 1\n# TYPE a summary\na_count 3\n# TYPE a gauge\na_sum 4\na_created 5\n# EOF\n"]
created_of_a_counter_beside_its_total:
  we_differ: "A counter's _created takes no other sample's place."
  pages: ["# TYPE a counter\n# TYPE a_total counter\na_total{x=\"1\"} 2\na_created{x=\"1\"} 5\na_total{x=\"2\"} 2\na_created{x=\"2\"} 5\n"]
counter_that_gains_its_total: {we_differ: "A counter's _created takes no other sample's place.", pages: ["# TYPE a counter\na 1\na_created 5\n", "# TYPE a_total counter\na_total 2\n", "# TYPE a_total counter\na_total 3\n"]}
exemplar_of_a_bucket_without_a_bound:
  format: openmetrics
  pages: ["# TYPE h histogram\nh_bucket 1 # {a=\"b\"} 2\nh_bucket{le=\"x\"} 1 # {a=\"c\"} 2\nh_count 4 # {a=\"d\"} 2\n# EOF\n"]
job_removed_from_part_of_a_histogram:
  job: {metric_relabel_configs: [{source_labels: [le], regex: "", target_label: job, replacement: ""}]}
  pages: ["# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"+Inf\"} 3\nh_sum 2\nh_count 3\n", ""]
label_twice_past_the_sample_limit: {job: {sample_limit: 1}, pages: ["a 1\nb{x=\"1\",x=\"2\"} 1\nc 1\n"]}
bare_name_of_a_histogram_leaves: {pages: ["# TYPE b histogram\nb_count 8 1600000000250\n", "b{x=\"1\"} 1\n", "\n"]}
