_defaults: {format: protobuf, job: {scrape_native_histograms: true}}
types:
  we_differ: "A sample whose suffix does not belong to its family's type is a metric of its own."
  job: {scrape_protocols: [PrometheusProto, PrometheusText0.0.4]}
  record_request: true
  pages:
    - &types
      - 'name: "c_total" help: "A \\n counter." type: COUNTER metric {label {name: "x" value: "a\n\"é"} label {name: "e" value: ""} counter {value: 1.5 created_timestamp {seconds: 1600000000}}} metric {counter {value: 2}}'
      - 'name: "g.dotted" type: GAUGE metric {label {name: "a.b" value: "1"} gauge {value: nan}} metric {counter {value: 3}}'
      - 'name: "u" type: UNTYPED metric {untyped {value: -inf}}'
      - 'name: "empty" type: GAUGE'
      - 'name: "s" type: SUMMARY metric {summary {sample_count: 3 sample_sum: 4 quantile {quantile: 0.9 value: 2} quantile {quantile: 0.5 value: 1} created_timestamp {seconds: 1600000000}}} metric {label {name: "x" value: "1"} summary {}}'
      - 'name: "h" type: HISTOGRAM metric {histogram {sample_count: 5 sample_sum: 4 bucket {upper_bound: 1 cumulative_count: 2}}} metric {label {name: "x" value: "float"} histogram {sample_count: 1 sample_count_float: 5.5 bucket {upper_bound: 1 cumulative_count: 1 cumulative_count_float: 2.5} bucket {upper_bound: inf cumulative_count_float: 5.5} bucket {upper_bound: 7}}} metric {label {name: "x" value: "none"} histogram {}}'
      - 'name: "gh" type: GAUGE_HISTOGRAM metric {histogram {sample_count: 5 sample_sum: 4 bucket {upper_bound: 1e6 cumulative_count: 2}}}'
    - *types
    - []
units:
  pages:
    - &units
      - 'name: "a_seconds" unit: "seconds" type: GAUGE metric {gauge {value: 1}}'
      - 'name: "b_bytes_total" unit: "bytes" type: COUNTER metric {counter {value: 1}}'
      - 'name: "n_seconds" unit: "seconds" type: HISTOGRAM metric {histogram {zero_threshold: 0.1}}'
    - ['name: "a_seconds" type: GAUGE metric {gauge {value: 1}}']
    - ['name: "c" unit: "seconds" type: GAUGE metric {gauge {value: 1}}']
    - ['name: "c_seconds_total" unit: "seconds" type: GAUGE metric {gauge {value: 1}}']
trimmed_suffixes: {receiver: {trim_metric_suffixes: true}, pages: [*units]}
timestamps:
  pages:
    - - 'name: "a" type: GAUGE metric {timestamp_ms: 1600000000123} metric {label {name: "x" value: "1"} timestamp_ms: -5} metric {label {name: "x" value: "2"} timestamp_ms: 4102444800000}'
      - 'name: "n" type: HISTOGRAM metric {timestamp_ms: 1600000000123 histogram {zero_threshold: 0.1 created_timestamp {seconds: 1500000000}}} metric {label {name: "x" value: "1"} timestamp_ms: 1600000000123 histogram {sample_count: 1}}'
    - []
exemplars:
  pages:
    - - 'name: "c" type: COUNTER metric {counter {value: 1 exemplar {label {name: "trace_id" value: "0102030405060708090a0b0c0d0e0f10"} label {name: "a" value: "b"} value: 2 timestamp {seconds: 1600000000 nanos: 123456789}}}} metric {label {name: "x" value: "1"} counter {exemplar {value: 3}}}'
      - 'name: "h" type: HISTOGRAM metric {histogram {sample_count: 2 bucket {upper_bound: 1 cumulative_count: 1 exemplar {value: 0.5}} bucket {upper_bound: inf cumulative_count: 2 exemplar {value: 5 timestamp {seconds: 1600000000}}}}}'
      - 'name: "n" type: HISTOGRAM metric {histogram {zero_threshold: 0.1 exemplars {value: 1 timestamp {seconds: 1600000002}} exemplars {value: 2} exemplars {value: 3 timestamp {seconds: 1600000001}} bucket {upper_bound: 1 exemplar {value: 4 timestamp {seconds: 1600000000}}}}} metric {label {name: "x" value: "1"} histogram {zero_threshold: 0.1 bucket {upper_bound: 1 exemplar {value: 4 timestamp {seconds: 1600000000}}} bucket {upper_bound: 2 exemplar {value: 5}}}}'
native:
  record_request: true
  pages:
    - &native
      - 'name: "n" help: "Native." type: HISTOGRAM metric {histogram {sample_count: 12 sample_sum: 9.5 schema: 3 zero_threshold: 0.001 zero_count: 2 positive_span {offset: -2 length: 2} positive_span {offset: 3 length: 2} positive_delta: [1, 1, -1, 2] negative_span {offset: 4 length: 1} negative_delta: 3}}'
    - *native
    - []
flavours:
  we_differ: "A native histogram's staleness marker has the type and bounds of its points."
  pages:
    - - 'name: "f" type: HISTOGRAM metric {histogram {sample_count_float: 7.9 sample_sum: 1 schema: -1 zero_count_float: 1.5 positive_span {offset: 0 length: 1} positive_span {offset: 1 length: 1} positive_count: [2.7, 3.7]}}'
      - 'name: "g" type: GAUGE_HISTOGRAM metric {histogram {sample_count: 2 sample_sum: 1 positive_span {offset: 1 length: 1} positive_delta: 2}}'
      - 'name: "noop" type: HISTOGRAM metric {histogram {schema: 2 positive_span {}}}'
      - 'name: "zeros" type: HISTOGRAM metric {histogram {sample_count: 2 positive_span {offset: 1 length: 4} positive_span {offset: 2 length: 0} positive_span {offset: 1 length: 2} positive_delta: [0, 1, -1, 0, 1, -1]}}'
      - 'name: "fine" type: HISTOGRAM metric {histogram {sample_count: 3 schema: 10 positive_span {offset: 3 length: 3} positive_delta: [1, 0, 0]}}'
    - []
both_forms:
  pages:
    - &both
      - 'name: "b" type: HISTOGRAM metric {histogram {sample_count: 3 sample_sum: 2 positive_span {offset: 1 length: 2} positive_delta: [1, 1] bucket {upper_bound: 2 cumulative_count: 1}}}'
      - 'name: "only_native" type: HISTOGRAM metric {histogram {zero_threshold: 0.1}}'
      - 'name: "only_classic" type: HISTOGRAM metric {histogram {sample_count: 3 sample_sum: 2 bucket {upper_bound: 1 cumulative_count: 0} bucket {upper_bound: 2 cumulative_count: 1 exemplar {value: 1.5}} bucket {upper_bound: 3 cumulative_count: 1 exemplar {value: 2.5 timestamp {seconds: 1600000000}}}}}'
    - []
native_off: {job: {}, pages: [*both, []]}
always_classic: {job: {scrape_native_histograms: true, always_scrape_classic_histograms: true}, pages: [*both, []]}
custom_buckets: {we_differ: "A native histogram's staleness marker has the type and bounds of its points.", job: {scrape_native_histograms: true, convert_classic_histograms_to_nhcb: true}, pages: [*both, []]}
custom_buckets_native_off: {we_differ: "A native histogram's staleness marker has the type and bounds of its points.", job: {convert_classic_histograms_to_nhcb: true}, record_request: true, pages: [*both, []]}
custom_buckets_and_classic: {we_differ: "A native histogram's staleness marker has the type and bounds of its points.", job: {}, global: {scrape_native_histograms: true, convert_classic_histograms_to_nhcb: true, always_scrape_classic_histograms: true}, record_request: true, pages: [*both, []]}
custom_buckets_from_text:
  we_differ: "A native histogram's staleness marker has the type and bounds of its points."
  format: text
  job: {convert_classic_histograms_to_nhcb: true}
  pages:
    - &text "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"2\"} 1\nh_bucket{le=\"+Inf\"} 3\nh_sum 2\nh_count 3\nh_bucket{x=\"1\",le=\"1\"} 1.5\nh_count{x=\"1\"} 4\nh_bucket{x=\"2\",le=\"1\"} 2\n# TYPE g gauge\ng 1\n"
    - *text
    - "# TYPE h histogram\nh_bucket{le=\"1\"} 5\nh_bucket{le=\"+Inf\"} 3\nh_count 3\nh_bucket{x=\"1\",le=\"+Inf\"} 3\nh_count{x=\"1\"} 4\n"
    - {format: openmetrics, body: "# TYPE o histogram\no_bucket{le=\"1\"} 1 # {a=\"b\"} 0.5\no_bucket{le=\"+Inf\"} 3 # {a=\"c\"} 5 1600000000\no_count 3\no_sum 2\no_created 1600000000\n# EOF\n"}
custom_buckets_and_classic_from_text: {we_differ: "A native histogram's staleness marker has the type and bounds of its points.", format: text, job: {convert_classic_histograms_to_nhcb: true, always_scrape_classic_histograms: true}, pages: [*text, ""]}
mixed_family:
  pages:
    - - 'name: "m" type: HISTOGRAM metric {label {name: "x" value: "1"} histogram {zero_threshold: 0.1}} metric {label {name: "x" value: "2"} histogram {sample_count: 1 bucket {upper_bound: 1}}}'
      - 'name: "k" type: HISTOGRAM metric {label {name: "x" value: "2"} histogram {sample_count: 1 bucket {upper_bound: 1}}} metric {label {name: "x" value: "1"} histogram {zero_threshold: 0.1}}'
    - []
target_labels_turn_on: {job: {}, labels: {__scrape_native_histograms__: "true", __convert_classic_histograms_to_nhcb__: "true"}, record_request: true, pages: [*both]}
target_labels_turn_off: {labels: {__scrape_native_histograms__: "false"}, record_request: true, pages: [*both]}
target_label_keeps_classic: {labels: {__always_scrape_classic_histograms__: "1"}, pages: [*both]}
bucket_limit: {job: {scrape_native_histograms: true, native_histogram_bucket_limit: 2}, pages: [*native, ['name: "n" type: HISTOGRAM metric {histogram {sample_count: 3 schema: -4 positive_span {offset: 0 length: 3} positive_delta: [1, 0, 0]}}']]}
bucket_limit_reduces: {job: {scrape_native_histograms: true, native_histogram_bucket_limit: 4}, pages: [*native]}
bucket_limit_on_custom_buckets: {format: text, job: {convert_classic_histograms_to_nhcb: true, native_histogram_bucket_limit: 1}, pages: [*text]}
min_bucket_factor: {job: {scrape_native_histograms: true, native_histogram_min_bucket_factor: 1.5}, pages: [*native]}
renamed_native: {we_differ: "A renamed metric keeps its type.", job: {scrape_native_histograms: true, metric_relabel_configs: [{source_labels: [__name__], regex: n, target_label: __name__, replacement: other}]}, pages: [*native, []]}
bounds_as_rules_see_them: {we_differ: "A sample whose suffix does not belong to its family's type is a metric of its own.", job: {metric_relabel_configs: [{source_labels: [le, quantile], target_label: seen}]}, pages: [['name: "h" type: GAUGE_HISTOGRAM metric {histogram {bucket {upper_bound: -0.0} bucket {upper_bound: 0.00001} bucket {upper_bound: 100}}}']]}
fallback: {job: {fallback_scrape_protocol: PrometheusProto}, pages: [{format: text/html, families: [&a 'name: "a" type: GAUGE metric {gauge {value: 1}}']}, {format: text, body: "a 2\n"}]}
duplicates: {pages: [[*a, 'name: "a" type: GAUGE metric {gauge {value: 2}}', 'name: "b" type: GAUGE metric {label {name: "x" value: "1"} label {name: "x" value: "2"}}'], [*a, 'name: "a" type: GAUGE metric {gauge {value: 2}}', 'name: "n" type: HISTOGRAM metric {histogram {zero_threshold: 0.1}} metric {histogram {zero_threshold: 0.2}}']]}
malformed:
  pages:
    - {families: [*a], hex: "050a01"}
    - {families: [*a], hex: "ffffffffffffffffffffff"}
    - {families: [*a], hex: "020aff"}
    - {families: [*a], hex: "00"}
    - {body: "a 1\n"}
    - [*a, 'name: "b" type: 9 metric {}']
    - [*a, 'type: GAUGE metric {}']
bad_text:
  pages:
    - [*a, 'name: "b\377" type: GAUGE metric {}']
    - [*a, 'name: "b" help: "\377" type: GAUGE metric {}']
    - [*a, 'name: "b" type: GAUGE metric {label {name: "x" value: "\377"}}']
    - [*a, 'name: "b" type: GAUGE metric {label {name: "" value: "1"}}']
    - [*a, 'name: "b" type: GAUGE metric {label {name: "__name__" value: "c"}}']
bad_native:
  pages:
    - [*a, 'name: "n" type: HISTOGRAM metric {histogram {sample_count: 1 positive_span {length: 2} positive_delta: 1}}']
    - [*a, 'name: "n" type: HISTOGRAM metric {histogram {sample_count: 9 positive_span {length: 1} positive_delta: 1}}']
    - [*a, 'name: "n" type: HISTOGRAM metric {histogram {sample_count: 1 positive_span {length: 2} positive_delta: [2, -3]}}']
    - [*a, 'name: "n" type: HISTOGRAM metric {histogram {sample_count: 1 schema: -5 positive_span {length: 1} positive_delta: 1}}']
    - [*a, 'name: "n" type: HISTOGRAM metric {histogram {sample_count: 1 schema: 60 positive_span {length: 1} positive_delta: 1}}']
    - [*a, 'name: "n" type: HISTOGRAM metric {histogram {sample_count: 1 schema: -53 positive_span {length: 1} positive_delta: 1}}']
gauge_histogram_to_custom_buckets: {job: &fold {convert_classic_histograms_to_nhcb: true}, pages: [['name: "g" help: "Kept." type: GAUGE_HISTOGRAM metric {histogram {sample_count: 2 bucket {upper_bound: 1 cumulative_count: 1}}}']]}
bad_custom_buckets:
  we_differ: "A native histogram's staleness marker has the type and bounds of its points."
  job: *fold
  pages:
    - [*a, 'name: "h" type: HISTOGRAM metric {histogram {sample_count: 1 bucket {upper_bound: 1 cumulative_count: 5}}}']
    - [*a, 'name: "h" type: HISTOGRAM metric {histogram {sample_count: 3 bucket {upper_bound: inf cumulative_count: 2}}}']
    - [*a, 'name: "h" type: HISTOGRAM metric {histogram {sample_count: 3 bucket {upper_bound: 2 cumulative_count: 2} bucket {upper_bound: 1 cumulative_count: 1}}}']
custom_buckets_with_timestamps: {format: text, job: *fold, pages: ["# TYPE h histogram\nh_bucket{le=\"1\"} 1 1600000000000\nh_count 3 1600000001000\n"]}
custom_buckets_with_odd_lines: {we_differ: "A native histogram's staleness marker has the type and bounds of its points.", format: text, job: *fold, pages: ["# TYPE h histogram\nh_bucket{le=\"2\"} 2\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"1.0\"} 0\nh_count 3\nh_bucket{x=\"1\",le=\"no\"} 1\nh_sum{x=\"2\"} 4\nother 1\n", "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nother 1\nh_count 3\n", "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_count 3\nbad line\n"]}
goes_on_after_a_bad_custom_histogram: {we_differ: "The Collector also loses the sound histograms that follow a bad one.", format: text, job: *fold, pages: ["# TYPE h histogram\nh_bucket{le=\"1\"} 5\nh_count 3\nh_count{x=\"1\"} 3\n# TYPE k histogram\nk_count 1\n"]}
native_becomes_classic: {we_differ: "A sample whose suffix does not belong to its family's type is a metric of its own.", pages: [['name: "n" type: HISTOGRAM metric {histogram {zero_threshold: 0.1}}'], ['name: "n" type: HISTOGRAM metric {histogram {sample_count: 1}}'], ['name: "n" type: GAUGE metric {}']]}
native_and_custom_in_one_family: {we_differ: "Both kinds of native histogram under one name are sent.", job: {scrape_native_histograms: true, convert_classic_histograms_to_nhcb: true}, pages: [['name: "m" type: HISTOGRAM metric {label {name: "x" value: "1"} histogram {zero_threshold: 0.1}} metric {histogram {sample_count: 1 bucket {upper_bound: 1}}}']]}
one_custom_histogram_leaves: {we_differ: "A native histogram's staleness marker has the type and bounds of its points.", format: text, job: *fold, pages: ["# TYPE h histogram\nh_count 3\nh_count{x=\"1\"} 3\n", "# TYPE h histogram\nh_count 3\n"]}
one_native_histogram_leaves: {pages: [['name: "n" type: HISTOGRAM metric {histogram {zero_threshold: 0.1}} metric {label {name: "x" value: "1"} histogram {zero_threshold: 0.1}}'], ['name: "n" type: HISTOGRAM metric {histogram {zero_threshold: 0.1}}']]}
only_a_float_zero_count: {pages: [['name: "n" type: HISTOGRAM metric {histogram {sample_count_float: 2 zero_count_float: 2}}']]}
dropped_histogram_is_not_limited: {job: {scrape_native_histograms: true, native_histogram_bucket_limit: 1, metric_relabel_configs: [{source_labels: [__name__], regex: n, action: drop}]}, pages: [*native]}
custom_and_native_in_one_family: {we_differ: "Both kinds of native histogram under one name are sent.", job: {scrape_native_histograms: true, convert_classic_histograms_to_nhcb: true}, pages: [['name: "m" type: HISTOGRAM metric {histogram {sample_count: 1 bucket {upper_bound: 1}}} metric {label {name: "x" value: "1"} histogram {zero_threshold: 0.1}}']]}
custom_buckets_without_a_count: {format: text, job: *fold, pages: ["# TYPE h histogram\nh_sum 4\n", "# TYPE h histogram\nh_sum 4\nh_count 0\nh_bucket{le=\"1\"} 0\n", "# TYPE h histogram\nh_sum 0\nh_count 0\n", "# TYPE h histogram\nh_sum 4\nh_count 0\n", "# TYPE h histogram\nh_bucket{x=\"1\",le=\"no\"} 1\nh_count 3\n"]}
sum_without_a_count: {job: {scrape_native_histograms: true, convert_classic_histograms_to_nhcb: true}, pages: [['name: "n" type: HISTOGRAM metric {histogram {zero_threshold: 0.1 sample_sum: 4}}', 'name: "h" type: HISTOGRAM metric {histogram {sample_sum: nan}}']]}
overlapping_spans: {pages: [['name: "n" type: HISTOGRAM metric {histogram {sample_count: 3 positive_span {length: 2} positive_span {offset: -1 length: 1} positive_delta: [1, 0, 0]}}']]}
same_size_but_another_page:
  pages:
    - ['name: "g" type: GAUGE metric {label {name: "x" value: "1"} gauge {value: 1}} metric {gauge {value: 2}}', 'name: "c" type: COUNTER metric {counter {value: 1 created_timestamp {seconds: 5}}}']
    - ['name: "g" type: GAUGE metric {label {name: "x" value: "1"} gauge {value: 3}} metric {gauge {value: nan}}', 'name: "c" type: COUNTER metric {counter {value: 7 created_timestamp {seconds: 5}}}']
    - ['name: "g" type: GAUGE metric {label {name: "x" value: "2"} gauge {value: 3}} metric {gauge {value: 4}}', 'name: "d" type: COUNTER metric {counter {value: 7 created_timestamp {seconds: 5}}}']
