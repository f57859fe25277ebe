_defaults: {otlp: ["every_type"]}
_doubles: &doubles
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 10, asDouble: 5}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 20, asDouble: 8}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 30, asDouble: 8}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 40, asDouble: 3}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 50, asDouble: 4}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 60, asDouble: "NaN"}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 70, asDouble: 9}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 80, flags: 1}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 90, asDouble: 11}]}}]}]}]
_ints: &ints
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 10, asInt: 5}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 20, asInt: 8}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 30, asInt: 3}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 40, asInt: 4}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 50, asDouble: 9}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 60, asInt: 10}]}}]}]}]
_started: &started
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 2, timeUnixNano: 10, asDouble: 5}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 2, timeUnixNano: 20, asDouble: 8}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 2, timeUnixNano: 30, asDouble: 3}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 2, timeUnixNano: 40, asDouble: 4}]}}]}]}]
_stale_first: &stale_first
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 10, flags: 1}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 20, asDouble: 5}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 30, asDouble: 8}]}}]}]}]
_histograms: &histograms
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 10, count: 3, sum: 5, explicitBounds: [1], bucketCounts: [1, 2], min: 0, max: 3}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 20, count: 6, sum: 9, explicitBounds: [1], bucketCounts: [2, 4], min: 0, max: 3}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 30, count: 2, sum: 2, explicitBounds: [1], bucketCounts: [1, 1], min: 1}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 40, count: 3, sum: 3, explicitBounds: [1], bucketCounts: [2, 1]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 50, flags: 1}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 60, count: 5, sum: "NaN", explicitBounds: [1], bucketCounts: [3, 2]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 70, count: 6, sum: 8, explicitBounds: [1], bucketCounts: [4, 2]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 80, count: 8, sum: 7, explicitBounds: [1], bucketCounts: [5, 3]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 90, count: 13, sum: 20, explicitBounds: [1], bucketCounts: [4, 9]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 100, count: 18, explicitBounds: [1], bucketCounts: [9, 9]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 110, count: 19, sum: 30, explicitBounds: [1], bucketCounts: [10, 9]}]}}]}]}]
_bounds: &bounds
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 10, count: 3, sum: 5, explicitBounds: [1], bucketCounts: [1, 2]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 20, count: 6, sum: 9, explicitBounds: [2], bucketCounts: [2, 4]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 30, count: 8, sum: 10, explicitBounds: [2], bucketCounts: [3, 5]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 40, count: 9, sum: 11, explicitBounds: [2, 3], bucketCounts: [3, 5, 1]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 50, count: 10, sum: 12, explicitBounds: [2, 3], bucketCounts: [4, 5, 1]}]}}]}]}]
_exponentials: &exponentials
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 10, count: 5, sum: 5, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [1, 2]}, negative: {bucketCounts: [1]}, min: 0, max: 3}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 20, count: 8, sum: 9, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [2, 4]}, negative: {bucketCounts: [1]}, max: 3}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 30, count: 12, sum: 12, scale: 1, zeroCount: 2, positive: {offset: -1, bucketCounts: [1, 2, 5, 1]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 40, count: 3, sum: 1, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [1]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 50, count: 4, sum: 2, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [2]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 60, flags: 1}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 70, count: 40, sum: 30, scale: 1, zeroCount: 3, positive: {offset: -1, bucketCounts: [9, 9, 9, 9]}, negative: {bucketCounts: [1]}}]}}]}]}]
_rescaled: &rescaled
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 10, count: 8, sum: 5, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [1, 2, 3]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 20, count: 10, sum: 9, scale: 0, zeroCount: 1, positive: {offset: 0, bucketCounts: [4, 4]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 30, count: 12, sum: 10, scale: 0, zeroCount: 1, positive: {offset: 0, bucketCounts: [5, 5]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 40, count: 38, sum: 20, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [9, 9, 9, 9]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 50, count: 39, sum: 21, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [9, 10, 9, 9]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 60, count: 46, sum: 22, scale: 1, zeroCount: 14, positive: {offset: 1, bucketCounts: [12, 10, 9]}, negative: {bucketCounts: [1]}, zeroThreshold: 1.4142135623730951}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 70, count: 47, sum: 23, scale: 1, zeroCount: 14, positive: {offset: 1, bucketCounts: [13, 10, 9]}, negative: {bucketCounts: [1]}, zeroThreshold: 1.4142135623730951}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 80, count: 81, sum: 40, scale: 1, zeroCount: 20, positive: {offset: 1, bucketCounts: [20, 20, 20]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 90, count: 82, sum: 41, scale: 1, zeroCount: 20, positive: {offset: 1, bucketCounts: [21, 20, 20]}, negative: {bucketCounts: [1]}}]}}]}]}]
_fallen_bucket: &fallen_bucket
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 10, count: 7, sum: 5, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [3, 2]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 20, count: 13, sum: 9, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [2, 9]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 30, count: 15, sum: 10, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [3, 10]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 40, count: 17, sum: 8, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [4, 11]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 50, count: 22, sum: 12, scale: 1, zeroCount: 0, positive: {offset: 0, bucketCounts: [9, 12]}, negative: {bucketCounts: [1]}}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 60, count: 23, sum: 13, scale: 1, zeroCount: 0, positive: {offset: 0, bucketCounts: [10, 12]}, negative: {bucketCounts: [1]}}]}}]}]}]
_summaries: &summaries
  - [{scopeMetrics: [{metrics: [{name: "m", summary: {dataPoints: [{timeUnixNano: 10, count: 2, sum: 5, quantileValues: [{quantile: 0.5, value: 2}]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", summary: {dataPoints: [{timeUnixNano: 20, count: 4, sum: 9, quantileValues: [{quantile: 0.5, value: 2}]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", summary: {dataPoints: [{timeUnixNano: 30, count: 1, sum: 2, quantileValues: [{quantile: 0.5, value: 2}]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", summary: {dataPoints: [{timeUnixNano: 40, count: 3, sum: 4, quantileValues: [{quantile: 0.5, value: 2}]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", summary: {dataPoints: [{timeUnixNano: 50, flags: 1}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", summary: {dataPoints: [{timeUnixNano: 60, count: 4, sum: 3, quantileValues: [{quantile: 0.5, value: 2}]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", summary: {dataPoints: [{timeUnixNano: 70, count: 5, sum: 8, quantileValues: [{quantile: 0.5, value: 2}]}]}}]}]}]
_identity: &identity
  - [{resource: {attributes: {x: "1", y: "2"}}, scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 10, attributes: {a: "1", b: "2"}, asDouble: 1}]}}]}]}]
  - [{resource: {attributes: {y: "2", x: "1"}}, scopeMetrics: [{metrics: [{name: "m", description: "new", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 20, attributes: {b: "2", a: "1"}, asDouble: 3}]}}]}]}]
  - [{resource: {attributes: {x: "1", y: "2"}}, scopeMetrics: [{metrics: [{name: "m", unit: "s", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 30, attributes: {a: "1", b: "2"}, asDouble: 6}]}}]}]}]
  - [{resource: {attributes: {x: "2"}}, scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 40, attributes: {a: "1", b: "2"}, asDouble: 10}]}}]}]}]
  - [{resource: {attributes: {x: "1", y: "2"}}, scopeMetrics: [{scope: {name: "other"}, metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 50, attributes: {a: "1", b: "2"}, asDouble: 15}]}}]}]}]
  - [{resource: {attributes: {x: "1", y: "2"}}, scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 5, timeUnixNano: 60, attributes: {a: "1", b: "2"}, asDouble: 21}]}}]}]}]
  - [{resource: {attributes: {x: "1", y: "2"}}, scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: false, dataPoints: [{timeUnixNano: 70, attributes: {a: "1", b: "2"}, asDouble: 28}]}}]}]}]
_out_of_order: &out_of_order
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 20, asDouble: 5}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 10, asDouble: 6}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 10, asDouble: 7}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "m", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 30, asDouble: 9}]}}]}]}]
_others: &others
  - [{scopeMetrics: [{metrics: [{name: "updown", sum: {aggregationTemporality: 2, isMonotonic: false, dataPoints: [{timeUnixNano: 10, asDouble: 5}]}}, {name: "delta", sum: {aggregationTemporality: 1, isMonotonic: true, dataPoints: [{timeUnixNano: 10, asDouble: 5}]}}, {name: "unspecified", sum: {aggregationTemporality: 0, isMonotonic: true, dataPoints: [{timeUnixNano: 10, asDouble: 5}]}}, {name: "delta_histogram", histogram: {aggregationTemporality: 1, dataPoints: [{timeUnixNano: 10, count: 6, sum: 5, explicitBounds: [1], bucketCounts: [5, 1]}]}}, {name: "empty", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: []}}, {name: "own_start", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 10, timeUnixNano: 10, asDouble: 5}]}}, {name: "exemplar", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 10, asDouble: 10, exemplars: [{asDouble: 1}]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "updown", sum: {aggregationTemporality: 2, isMonotonic: false, dataPoints: [{timeUnixNano: 20, asDouble: 3}]}}, {name: "delta", sum: {aggregationTemporality: 1, isMonotonic: true, dataPoints: [{timeUnixNano: 20, asDouble: 3}]}}, {name: "unspecified", sum: {aggregationTemporality: 0, isMonotonic: true, dataPoints: [{timeUnixNano: 20, asDouble: 3}]}}, {name: "delta_histogram", histogram: {aggregationTemporality: 1, dataPoints: [{timeUnixNano: 20, count: 4, sum: 3, explicitBounds: [1], bucketCounts: [3, 1]}]}}, {name: "empty", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: []}}, {name: "own_start", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 20, timeUnixNano: 20, asDouble: 3}]}}, {name: "exemplar", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 20, asDouble: 20, exemplars: [{asDouble: 1}]}]}}]}]}]
  - [{scopeMetrics: [{metrics: [{name: "updown", sum: {aggregationTemporality: 2, isMonotonic: false, dataPoints: [{timeUnixNano: 30, asDouble: 4}]}}, {name: "delta", sum: {aggregationTemporality: 1, isMonotonic: true, dataPoints: [{timeUnixNano: 30, asDouble: 4}]}}, {name: "unspecified", sum: {aggregationTemporality: 0, isMonotonic: true, dataPoints: [{timeUnixNano: 30, asDouble: 4}]}}, {name: "delta_histogram", histogram: {aggregationTemporality: 1, dataPoints: [{timeUnixNano: 30, count: 5, sum: 4, explicitBounds: [1], bucketCounts: [4, 1]}]}}, {name: "empty", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: []}}, {name: "own_start", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 30, timeUnixNano: 30, asDouble: 4}]}}, {name: "exemplar", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 30, asDouble: 30, exemplars: [{asDouble: 1}]}]}}]}]}]
_kinds: &kinds
  - [{scopeMetrics: [{metrics: [{name: "sum", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 10, asDouble: 1}]}}, {name: "sum2", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 10, asDouble: 1}]}}, {name: "histogram", histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 10, count: 2, sum: 1, explicitBounds: [1], bucketCounts: [1, 1]}]}}, {name: "exponential", exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 10, count: 3, sum: 1, scale: 1, zeroCount: 1, positive: {offset: 0, bucketCounts: [1]}, negative: {bucketCounts: [1]}}]}}]}]}]
_starts: &starts
  - [{scopeMetrics: [{metrics: [{name: "old", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 2, timeUnixNano: 10, asDouble: 1}]}}, {name: "none", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 10, asDouble: 1}]}}, {name: "later", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 4102444800000000000, timeUnixNano: 4102444800000000005, asDouble: 1}]}}, {name: "same", sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 4102444800000000000, timeUnixNano: 4102444800000000000, asDouble: 1}]}}]}]}]
doubles: {we_differ: "A staleness marker is passed on.", otlp: *doubles, processors: {cumulative_to_delta: {initial_value: "keep"}}}
ints: {otlp: *ints, processors: {cumulative_to_delta: {initial_value: "keep"}}}
started: {otlp: *started, processors: {cumulative_to_delta: {initial_value: "keep"}}}
stale_first: {we_differ: "A staleness marker is passed on.", otlp: *stale_first, processors: {cumulative_to_delta: {initial_value: "keep"}}}
histograms: {we_differ: "A staleness marker is passed on.", otlp: *histograms, processors: {cumulative_to_delta: {initial_value: "keep"}}}
bounds: {otlp: *bounds, processors: {cumulative_to_delta: {initial_value: "keep"}}}
exponentials: {we_differ: "A staleness marker is passed on.", otlp: *exponentials, processors: {cumulative_to_delta: {initial_value: "keep"}}}
rescaled: {we_differ: "A zero count that fell is a reset.", otlp: *rescaled, processors: {cumulative_to_delta: {initial_value: "keep"}}}
fallen_bucket: {we_differ: "A zero count that fell is a reset.", otlp: *fallen_bucket, processors: {cumulative_to_delta: {initial_value: "keep"}}}
summaries: {otlp: *summaries, processors: {cumulative_to_delta: {initial_value: "keep"}}}
identity: {otlp: *identity, processors: {cumulative_to_delta: {initial_value: "keep"}}}
out_of_order: {we_differ: "A point that comes after a newer one is dropped.", otlp: *out_of_order, processors: {cumulative_to_delta: {initial_value: "keep"}}}
others: {otlp: *others, processors: {cumulative_to_delta: {initial_value: "keep"}}}
default_doubles: {we_differ: "A staleness marker is passed on.", otlp: *doubles, processors: {cumulative_to_delta: {}}}
default_histograms: {we_differ: "A staleness marker is passed on.", otlp: *histograms, processors: {cumulative_to_delta: {}}}
default_exponentials: {we_differ: "A staleness marker is passed on.", otlp: *exponentials, processors: {cumulative_to_delta: {}}}
every_type: {processors: {cumulative_to_delta: {}}}
old_name: {processors: {cumulativetodelta: {initial_value: "keep"}}}
first_auto: {otlp: *starts, processors: {cumulative_to_delta: {initial_value: "auto"}}}
first_keep: {otlp: *starts, processors: {cumulative_to_delta: {initial_value: "keep"}}}
first_drop: {otlp: *starts, processors: {cumulative_to_delta: {initial_value: "drop"}}}
include_strict: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "keep", include: {match_type: "strict", metrics: ["sum"]}}}}
include_regexp_exclude_wins: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "keep", include: {match_type: "regexp", metrics: ["um"]}, exclude: {match_type: "strict", metrics: ["sum2"]}}}}
include_types: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "keep", include: {metric_types: ["Histogram", "exponentialhistogram"]}}}}
exclude_types: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "keep", exclude: {metric_types: ["sum"]}}}}
include_name_and_type: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "keep", include: {match_type: "regexp", metrics: ["2", "hist"], metric_types: ["sum"]}}}}
exclude_name_and_type: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "keep", exclude: {match_type: "regexp", metrics: ["2", "hist"], metric_types: ["sum"]}}}}
unknown_type: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "keep", include: {metric_types: ["gauge"]}}}}
no_match_type: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "keep", include: {metrics: ["a"]}}}}
no_metrics: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "keep", exclude: {match_type: "strict"}}}}
bad_regexp: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "keep", include: {match_type: "regexp", metrics: ["("]}}}}
unknown_initial_value: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "all"}}}
never_stale: {otlp: *kinds, processors: {cumulative_to_delta: {initial_value: "keep", max_staleness: "0s"}}}
scraped: {we_differ: "A staleness marker is passed on.", pages: ["# TYPE a_total counter\na_total 5\n", "# TYPE a_total counter\na_total 8\n", "b 1\n", "# TYPE a_total counter\na_total 9\n"], processors: {cumulativetodelta: {}}}
nothing_left_then_batch: {otlp: *starts, processors: {cumulativetodelta: {initial_value: "drop"}, batch: {}}}
nothing_left_then_others: {otlp: *starts, processors: {cumulativetodelta: {initial_value: "drop"}, memory_limiter: {check_interval: "1s", limit_mib: 40000}, attributes: {actions: [{key: "a", action: "delete"}]}, resource: {attributes: [{key: "a", action: "delete"}]}, resourcedetection: {}, metricstarttime: {}}}
