_defaults: {error_mode: ignore, otlp: [every_type]}
_mergeable: &mergeable
  - - scopeMetrics:
        - metrics:
            - name: double
              metadata: {origin: test}
              gauge:
                dataPoints:
                  - {attributes: {gpu: "0", ns: a}, startTimeUnixNano: 3, timeUnixNano: 9, asDouble: 4.5, exemplars: [{asInt: 1}]}
                  - {attributes: {ns: a, gpu: "1"}, startTimeUnixNano: 2, timeUnixNano: 9, asInt: 7, exemplars: [{asInt: 2}]}
                  - {attributes: {gpu: "2", ns: a}, timeUnixNano: 9, asDouble: 1, flags: 1}
                  - {attributes: {gpu: "3", ns: a}, startTimeUnixNano: 4, timeUnixNano: 9, asDouble: 2}
                  - {attributes: {gpu: "0", ns: b}, timeUnixNano: 9, asDouble: 5}
                  - {attributes: {gpu: "1", ns: b}, timeUnixNano: 10, asDouble: 6}
                  - {attributes: {gpu: "0", ns: c}, timeUnixNano: 9, asDouble: NaN}
                  - {attributes: {gpu: "1", ns: c}, timeUnixNano: 9, asDouble: 6}
                  - {attributes: {gpu: "0", ns: d}, timeUnixNano: 9}
                  - {attributes: {gpu: "1", ns: d}, timeUnixNano: 9, asDouble: 6}
                  - {attributes: {gpu: 0, ns: 1}, timeUnixNano: 9, asDouble: 1}
                  - {attributes: {gpu: 1, ns: 1.0}, timeUnixNano: 9, asDouble: 2}
                  - {attributes: {gpu: 1, ns: "1"}, timeUnixNano: 9, asDouble: 4}
            - name: delta
              sum:
                aggregationTemporality: 1
                isMonotonic: true
                dataPoints:
                  - {attributes: {gpu: "0", ns: a}, startTimeUnixNano: 1, timeUnixNano: 9, asInt: -4}
                  - {attributes: {gpu: "1", ns: a}, startTimeUnixNano: 1, timeUnixNano: 9, asInt: -7}
                  - {attributes: {gpu: "2", ns: a}, startTimeUnixNano: 2, timeUnixNano: 9, asInt: 3}
                  - {attributes: {gpu: "3", ns: a}, startTimeUnixNano: 2, timeUnixNano: 9, asDouble: 8.5}
            - name: histogram
              histogram:
                aggregationTemporality: 2
                dataPoints:
                  - {attributes: {gpu: "0"}, startTimeUnixNano: 3, count: 3, sum: 2, min: 1, max: 2, explicitBounds: [1], bucketCounts: [1, 2], exemplars: [{asInt: 1}]}
                  - {attributes: {gpu: "1"}, startTimeUnixNano: 2, count: 7, sum: 3, min: 0, max: 5, explicitBounds: [1], bucketCounts: [3, 4], exemplars: [{asInt: 2}]}
                  - {attributes: {gpu: "2"}, startTimeUnixNano: 1, count: 0, sum: 1, min: -1, max: 9, explicitBounds: [1], bucketCounts: [0, 0]}
                  - {attributes: {gpu: "3"}, count: 1, explicitBounds: [1], bucketCounts: [1, 0]}
                  - {attributes: {gpu: "4"}, count: 1, explicitBounds: [1], bucketCounts: [1, 0]}
                  - {attributes: {gpu: "5"}, count: 1, explicitBounds: [2], bucketCounts: [1, 0]}
                  - {attributes: {gpu: "6"}, count: 1, explicitBounds: [2], bucketCounts: [1, 0], flags: 1}
            - name: exponential
              exponentialHistogram:
                aggregationTemporality: 2
                dataPoints:
                  - {attributes: {gpu: "0"}, count: 5, sum: 3, zeroCount: 1, positive: {offset: 1, bucketCounts: [1, 2]}, negative: {bucketCounts: [1]}}
                  - {attributes: {gpu: "1"}, count: 9, sum: 4, zeroCount: 2, positive: {offset: 1, bucketCounts: [1, 2, 3]}, negative: {bucketCounts: [1]}}
                  - {attributes: {gpu: "2"}, count: 3, sum: 4, positive: {offset: 0, bucketCounts: [3]}}
                  - {attributes: {gpu: "3"}, count: 1, sum: 4, scale: 1, positive: {offset: 1, bucketCounts: [1]}}
            - name: summary
              summary: {dataPoints: [{attributes: {gpu: "0"}, count: 1, sum: 2}, {attributes: {gpu: "1"}, count: 3, sum: 4}]}
_distributions: &distributions
  - - scopeMetrics:
        - metrics:
            - name: h
              description: Waits.
              unit: s
              metadata: {origin: test}
              histogram:
                aggregationTemporality: 2
                dataPoints:
                  - {attributes: {p: open}, startTimeUnixNano: 1, timeUnixNano: 2, flags: 1, count: 10, sum: 9, explicitBounds: [1, 2, 4, 8], bucketCounts: [2, 3, 0, 3, 2], exemplars: [{asInt: 3}]}
                  - {attributes: {p: closed}, count: 10, min: 0.5, max: 20, explicitBounds: [1, 2, 4, 8], bucketCounts: [2, 3, 0, 3, 2]}
                  - {attributes: {p: narrow}, count: 7, min: 2.5, max: 3, explicitBounds: [1, 2, 4], bucketCounts: [0, 0, 7, 0]}
                  - {attributes: {p: negative}, count: 4, explicitBounds: [-2, 2], bucketCounts: [2, 2, 0]}
                  - {attributes: {p: single}, count: 4, min: 1, max: 3, bucketCounts: [4]}
                  - {attributes: {p: bare}, count: 4, bucketCounts: [4]}
                  - {attributes: {p: empty}, count: 0, explicitBounds: [1], bucketCounts: [0, 0]}
            - name: e
              description: Waits.
              unit: s
              metadata: {origin: test}
              exponentialHistogram:
                aggregationTemporality: 1
                dataPoints:
                  - {attributes: {p: positive}, startTimeUnixNano: 1, timeUnixNano: 2, flags: 1, count: 10, sum: 9, min: 1.5, max: 14, positive: {bucketCounts: [2, 3, 0, 5]}, exemplars: [{asInt: 3}]}
                  - {attributes: {p: both}, count: 10, scale: 1, zeroCount: 3, zeroThreshold: 0.5, positive: {offset: 2, bucketCounts: [1, 3]}, negative: {offset: 1, bucketCounts: [1, 2]}}
                  - {attributes: {p: zero}, count: 10, zeroCount: 7, zeroThreshold: 0.5, positive: {offset: 1, bucketCounts: [3]}}
            - name: s
              description: Waits.
              unit: s
              metadata: {origin: test}
              summary:
                dataPoints:
                  - {attributes: {p: a}, startTimeUnixNano: 1, timeUnixNano: 2, flags: 1, count: 3, sum: 4.5, quantileValues: [{quantile: 0.5, value: 2}, {quantile: 1, value: 3}]}
                  - {attributes: {p: b}, count: 1}
sum_to_gauge:
  statements: [{context: metric, statements: ['convert_sum_to_gauge()']}]
gauge_to_sum:
  statements: [{context: metric, statements: ['convert_gauge_to_sum("delta", true)']}]
gauge_to_sum_named:
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_gauge_to_sum(string_agg_temp="cumulative", monotonic=false)']}]
extract_sum:
  statements: [{context: metric, statements: ['extract_sum_metric(true)']}]
extract_sum_suffix:
  we_differ: A staleness marker gives a marker.
  otlp: *distributions
  statements: [{context: metric, statements: ['extract_sum_metric(monotonic=false, suffix=".x") where type != METRIC_DATA_TYPE_SUM']}]
extract_sum_propagate:
  error_mode: propagate
  statements: [{context: metric, statements: ['extract_sum_metric(true)']}]
summary_sum:
  statements: [{context: datapoint, statements: ['convert_summary_sum_val_to_sum("delta", true)']}]
summary_sum_suffix:
  we_differ: The metric is added once, and a staleness marker gives a marker.
  otlp: *distributions
  statements: [{context: datapoint, statements: ['convert_summary_sum_val_to_sum("cumulative", false, ".x")']}]
extract_count:
  statements: [{context: metric, statements: ['extract_count_metric(true)']}]
extract_count_suffix:
  we_differ: A staleness marker gives a marker.
  otlp: *distributions
  statements: [{context: metric, statements: ['extract_count_metric(monotonic=false, suffix=".x") where type != METRIC_DATA_TYPE_SUM']}]
extract_count_propagate:
  error_mode: propagate
  statements: [{context: metric, statements: ['extract_count_metric(true)']}]
summary_count:
  statements: [{context: datapoint, statements: ['convert_summary_count_val_to_sum("delta", true)']}]
summary_count_suffix:
  we_differ: The metric is added once, and a staleness marker gives a marker.
  otlp: *distributions
  statements: [{context: datapoint, statements: ['convert_summary_count_val_to_sum("cumulative", false, ".x")']}]
percentile:
  error_mode: propagate
  statements: [{context: metric, statements: ['extract_percentile_metric(50.0)']}]
percentile_explicit:
  we_differ: A staleness marker gives a marker.
  otlp: *distributions
  statements: [{context: metric, statements: ['extract_percentile_metric(10.0) where name == "h"', 'extract_percentile_metric(25.0) where name == "h"', 'extract_percentile_metric(45.0) where name == "h"', 'extract_percentile_metric(65.0) where name == "h"', 'extract_percentile_metric(99.5) where name == "h"', 'extract_percentile_metric(percentile=75.0, suffix=".x") where name == "h"']}]
percentile_exponential:
  otlp: *distributions
  we_differ: Go and C round exponentials and logarithms differently, in the last digit. A staleness marker gives a marker.
  statements: [{context: metric, statements: ['extract_percentile_metric(10.0) where name == "e"', 'extract_percentile_metric(25.0) where name == "e"', 'extract_percentile_metric(45.0) where name == "e"', 'extract_percentile_metric(65.0) where name == "e"', 'extract_percentile_metric(99.5) where name == "e"', 'extract_percentile_metric(percentile=75.0, suffix=".x") where name == "e"']}]
quantiles:
  error_mode: propagate
  statements: [{context: metric, statements: ['convert_summary_quantile_val_to_gauge()']}]
quantiles_named:
  we_differ: A staleness marker gives a marker.
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_summary_quantile_val_to_gauge(attribute_key="p", suffix=".x")']}]
copy:
  statements: [{context: metric, statements: ['copy_metric(name=Concat([name, "copy"], "."), unit="u", description="d") where unit != "u"', 'set(metadata["seen"], name)']}]
copy_is_apart:
  otlp: *distributions
  statements: [{context: metric, statements: ['copy_metric("c") where name == "h"', 'scale_metric(2.0) where name == "c"']}]
copy_nil:
  otlp: *distributions
  we_differ: A call whose argument fails makes no copy. The Collector leaves a half-made one, which can match again for ever.
  statements: [{context: metric, statements: ['set(unit, Concat([unit, "x"], ""))', 'copy_metric("c", resource.attributes["none"]) where unit == "sx"']}]
copy_wrong_type:
  otlp: *distributions
  we_differ: A call whose argument fails makes no copy. The Collector leaves a half-made one, which can match again for ever.
  statements: [{context: metric, statements: ['set(unit, Concat([unit, "x"], ""))', 'copy_metric(type) where unit == "sx"']}]
copy_empty_name:
  otlp: *distributions
  statements: [{context: metric, statements: ['set(unit, Concat([unit, "x"], ""))', 'copy_metric("", "") where unit == "sx"']}]
scale:
  we_differ: A scaled int is not cut to a whole number, and exemplars are scaled with their point.
  statements: [{context: metric, statements: ['scale_metric(2.5, "u")']}]
scale_down:
  we_differ: A scaled int is not cut to a whole number, and exemplars are scaled with their point.
  otlp: *distributions
  statements: [{context: metric, statements: ['scale_metric(multiplier=0.5)']}]
scale_propagate:
  error_mode: propagate
  statements: [{context: metric, statements: ['scale_metric(2.0) where name == "no_type"']}]
scale_unit_nil:
  otlp: *distributions
  statements: [{context: metric, statements: ['scale_metric(2.0, resource.attributes["none"])']}]
scale_unit_wrong_type:
  otlp: *distributions
  statements: [{context: metric, statements: ['scale_metric(2.0, type)']}]
aggregate_sum:
  we_differ: Only readings are merged, doubles count beside ints, and metadata stays.
  otlp: *mergeable
  statements: [{context: metric, statements: ['aggregate_on_attributes("sum", ["ns"])']}]
aggregate_min:
  we_differ: Only readings are merged, doubles count beside ints, and metadata stays.
  otlp: *mergeable
  statements: [{context: metric, statements: ['aggregate_on_attributes("min", ["ns"])']}]
aggregate_max:
  we_differ: Only readings are merged, doubles count beside ints, and metadata stays.
  otlp: *mergeable
  statements: [{context: metric, statements: ['aggregate_on_attributes("max", ["ns"])']}]
aggregate_mean:
  we_differ: Only readings are merged, doubles count beside ints, and metadata stays. The mean or median of ints is a double.
  otlp: *mergeable
  statements: [{context: metric, statements: ['aggregate_on_attributes("mean", ["ns"])']}]
aggregate_median:
  we_differ: Only readings are merged, doubles count beside ints, and metadata stays. The mean or median of ints is a double.
  otlp: *mergeable
  statements: [{context: metric, statements: ['aggregate_on_attributes("median", ["ns"])']}]
aggregate_count:
  we_differ: Only readings are counted, one point counts as 1, and metadata stays.
  otlp: *mergeable
  statements: [{context: metric, statements: ['aggregate_on_attributes("count", ["ns"])']}]
aggregate_every_type:
  we_differ: Only readings are merged, doubles count beside ints, and metadata stays.
  statements: [{context: metric, statements: ['aggregate_on_attributes("sum", [])']}]
aggregate_keeping_all:
  we_differ: Metadata stays.
  otlp: *mergeable
  statements: [{context: metric, statements: ['aggregate_on_attributes("sum")']}]
aggregate_propagate:
  otlp: *mergeable
  error_mode: propagate
  statements: [{context: metric, statements: ['aggregate_on_attributes("sum", []) where name == "summary"']}]
aggregate_value:
  we_differ: A summary keeps its points, only readings are merged, and metadata stays.
  otlp: *mergeable
  statements: [{context: metric, statements: ['aggregate_on_attribute_value("sum", "gpu", ["0", "1"], "low")']}]
aggregate_value_every_type:
  we_differ: A summary keeps its points, only readings are merged, and metadata stays.
  error_mode: propagate
  statements: [{context: metric, statements: ['aggregate_on_attribute_value("max", "gpu", ["0", "1"], "low")']}]
explicit_upper:
  we_differ: Metadata stays.
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_exponential_histogram_to_histogram("upper", [0.0, 2.0, 3.0, 12.0])']}]
explicit_midpoint:
  we_differ: Metadata stays.
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_exponential_histogram_to_histogram("midpoint", [0.0, 2.0, 3.0, 12.0])']}]
explicit_random:
  we_differ: Metadata stays.
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_exponential_histogram_to_histogram("random", [1.0, 4.0])']}]
explicit_uniform_fine:
  we_differ: Metadata stays.
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_exponential_histogram_to_histogram("uniform", [0.0, 0.2, 1.45, 2.9, 3.5, 9.0, 11.5])']}]
explicit_midpoint_fine:
  we_differ: Metadata stays.
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_exponential_histogram_to_histogram("midpoint", [0.0, 0.2, 1.45, 2.9, 3.5, 9.0, 11.5])']}]
explicit_uniform_remainders:
  we_differ: Metadata stays.
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_exponential_histogram_to_histogram("uniform", [2.0, 2.2, 2.4, 2.6, 2.8, 4.0])']}]
explicit_every_type:
  error_mode: propagate
  statements: [{context: metric, statements: ['convert_exponential_histogram_to_histogram("upper", [0.1, 1.0])']}]
merge_bound:
  error_mode: propagate
  statements: [{context: datapoint, statements: ['merge_histogram_buckets(2.0)']}]
merge_bound_int:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['merge_histogram_buckets(1)']}]
merge_limit:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['merge_histogram_buckets(target_value=3, method="limit_buckets")']}]
merge_limit_two:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['merge_histogram_buckets(2, "limit_buckets")']}]
merge_limit_one:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['merge_histogram_buckets(1.0, "limit_buckets")']}]
bad_temporality:
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_gauge_to_sum("Delta", true)']}]
bad_gauge_to_sum_nil:
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_gauge_to_sum(nil, true)']}]
bad_gauge_to_sum_type:
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_gauge_to_sum("delta", 1)']}]
bad_sum_to_gauge_context:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['convert_sum_to_gauge()']}]
bad_extract_sum_nil:
  otlp: *distributions
  statements: [{context: metric, statements: ['extract_sum_metric(nil)']}]
bad_extract_sum_type:
  otlp: *distributions
  statements: [{context: metric, statements: ['extract_sum_metric("a")']}]
bad_extract_count_nil:
  otlp: *distributions
  statements: [{context: metric, statements: ['extract_count_metric(nil)']}]
bad_extract_count_type:
  otlp: *distributions
  statements: [{context: metric, statements: ['extract_count_metric("a")']}]
bad_summary_sum_nil:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['convert_summary_sum_val_to_sum(nil, true)']}]
bad_summary_sum_type:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['convert_summary_sum_val_to_sum(1, true)']}]
bad_summary_count_nil:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['convert_summary_count_val_to_sum(nil, true)']}]
bad_summary_count_type:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['convert_summary_count_val_to_sum(1, true)']}]
bad_summary_context:
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_summary_sum_val_to_sum("delta", true)']}]
bad_percentile_nil:
  otlp: *distributions
  statements: [{context: metric, statements: ['extract_percentile_metric(nil)']}]
bad_percentile_int:
  otlp: *distributions
  statements: [{context: metric, statements: ['extract_percentile_metric(50)']}]
bad_percentile_range:
  otlp: *distributions
  statements: [{context: metric, statements: ['extract_percentile_metric(100.0)']}]
bad_quantiles_nil:
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_summary_quantile_val_to_gauge(nil)']}]
bad_quantiles_type:
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_summary_quantile_val_to_gauge(1)']}]
bad_scale_int:
  otlp: *distributions
  statements: [{context: metric, statements: ['scale_metric(2)']}]
bad_scale_nil:
  otlp: *distributions
  statements: [{context: metric, statements: ['scale_metric(nil)']}]
bad_aggregate_function:
  otlp: *distributions
  statements: [{context: metric, statements: ['aggregate_on_attributes("avg")']}]
bad_aggregate_case:
  otlp: *distributions
  statements: [{context: metric, statements: ['aggregate_on_attributes("SUM")']}]
bad_aggregate_nil:
  otlp: *distributions
  statements: [{context: metric, statements: ['aggregate_on_attributes("sum", nil)']}]
bad_aggregate_type:
  otlp: *distributions
  statements: [{context: metric, statements: ['aggregate_on_attributes("sum", [1])']}]
bad_aggregate_value_nil:
  otlp: *distributions
  statements: [{context: metric, statements: ['aggregate_on_attribute_value("sum", "a", nil, "b")']}]
bad_aggregate_value_type:
  otlp: *distributions
  statements: [{context: metric, statements: ['aggregate_on_attribute_value("sum", "a", ["c"], 1)']}]
bad_explicit_empty:
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_exponential_histogram_to_histogram("upper", [])']}]
bad_explicit_nil:
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_exponential_histogram_to_histogram("upper", nil)']}]
bad_explicit_type:
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_exponential_histogram_to_histogram("upper", [1])']}]
bad_explicit_distribution:
  otlp: *distributions
  statements: [{context: metric, statements: ['convert_exponential_histogram_to_histogram("lower", [1.0])']}]
bad_merge_nil:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['merge_histogram_buckets(nil)']}]
bad_merge_type:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['merge_histogram_buckets("a")']}]
bad_merge_method:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['merge_histogram_buckets(1.0, "a")']}]
bad_merge_limit_zero:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['merge_histogram_buckets(0, "limit_buckets")']}]
bad_merge_limit_fraction:
  otlp: *distributions
  statements: [{context: datapoint, statements: ['merge_histogram_buckets(1.5, "limit_buckets")']}]
aggregate_buckets_far_apart:
  we_differ: Counts stay in their buckets. The Collector closes the gap between two offsets, and so moves them.
  otlp:
    - - scopeMetrics: [{metrics: [{name: e, exponentialHistogram: {dataPoints: [{count: 3, positive: {offset: 1, bucketCounts: [1, 2]}}, {count: 4, positive: {offset: -2, bucketCounts: [4]}}]}}]}]
  statements: [{context: metric, statements: ['aggregate_on_attributes("sum")']}]
aggregate_readings:
  we_differ: The mean or median of ints is a double.
  otlp:
    - - scopeMetrics:
          - metrics:
              - {name: doubles, gauge: {dataPoints: [{attributes: {gpu: "0"}, asDouble: 4.5}, {attributes: {gpu: "1"}, asInt: 7}, {attributes: {gpu: "2"}, asDouble: 2}, {attributes: {gpu: "3"}, asDouble: -1}]}}
              - {name: ints, gauge: {dataPoints: [{attributes: {gpu: "0"}, asInt: -4}, {attributes: {gpu: "1"}, asInt: -7}]}}
  statements:
    - context: metric
      statements:
        - copy_metric(Concat([name, "sum"], "."), unit="sum") where unit == ""
        - aggregate_on_attributes("sum", []) where unit == "sum"
        - copy_metric(Concat([name, "mean"], "."), unit="mean") where unit == ""
        - aggregate_on_attributes("mean", []) where unit == "mean"
        - copy_metric(Concat([name, "min"], "."), unit="min") where unit == ""
        - aggregate_on_attributes("min", []) where unit == "min"
        - copy_metric(Concat([name, "max"], "."), unit="max") where unit == ""
        - aggregate_on_attributes("max", []) where unit == "max"
        - copy_metric(Concat([name, "median"], "."), unit="median") where unit == ""
        - aggregate_on_attributes("median", []) where unit == "median"
        - copy_metric(Concat([name, "count"], "."), unit="count") where unit == ""
        - aggregate_on_attributes("count", []) where unit == "count"
derived_from_readings:
  otlp:
    - - scopeMetrics:
          - metrics:
              - {name: h, histogram: {aggregationTemporality: 2, dataPoints: [{startTimeUnixNano: 1, timeUnixNano: 2, count: 10, sum: 9, explicitBounds: [1, 2, 4, 8], bucketCounts: [2, 3, 0, 3, 2], exemplars: [{asInt: 3}]}]}}
              - {name: s, summary: {dataPoints: [{attributes: {p: a}, count: 3, sum: 4.5, quantileValues: [{quantile: 0.5, value: 2}, {quantile: 1, value: 3}]}]}}
  statements: [{context: metric, statements: ['extract_percentile_metric(10.0)', 'extract_percentile_metric(65.0)', 'extract_percentile_metric(99.5)', 'convert_summary_quantile_val_to_gauge(attribute_key="p", suffix=".x")']}]
