_operands: &operands
  - - scopeMetrics:
        - metrics:
            - name: used
              description: Used.
              unit: By
              metadata: {origin: test}
              sum:
                aggregationTemporality: 2
                isMonotonic: true
                dataPoints:
                  - {attributes: {gpu: "0", a: x}, startTimeUnixNano: 1, timeUnixNano: 2, asInt: 3, exemplars: [{asInt: 1}]}
                  - {attributes: {gpu: "1"}, asDouble: 7, flags: 1}
                  - {attributes: {gpu: "2"}}
            - {name: zero, gauge: {dataPoints: [{asInt: 0}]}}
            - {name: none, gauge: {}}
            - {name: histogram, histogram: {dataPoints: [{count: 1}]}}
        - scope: {name: other}
          metrics: [{name: total, gauge: {dataPoints: [{attributes: {gpu: "1", b: y}, timeUnixNano: 5, asInt: 9}, {attributes: {gpu: "0"}, asDouble: -20}, {attributes: {c: z}, asDouble: 2}]}}]
    - resource: {attributes: {alone: true}}
      scopeMetrics: [{metrics: [{name: used, gauge: {dataPoints: [{asInt: 1}]}}, {name: used, gauge: {dataPoints: [{asInt: 2}]}}]}]
_defaults: {otlp: *operands}
calculate:
  we_differ: Points are paired by label, only readings are operands, and sums keep their temporality.
  processors:
    metricsgeneration:
      rules:
        - {name: add, unit: u, type: calculate, metric1: used, metric2: total, operation: add}
        - {name: subtract, unit: u, type: calculate, metric1: used, metric2: total, operation: subtract}
        - {name: multiply, unit: u, type: calculate, metric1: used, metric2: total, operation: multiply}
        - {name: divide, unit: u, type: calculate, metric1: used, metric2: total, operation: divide}
        - {name: percent, unit: u, type: calculate, metric1: used, metric2: total, operation: percent}
scale:
  we_differ: Only readings are operands, and sums keep their temporality.
  processors:
    metricsgeneration:
      rules:
        - {name: add, type: scale, metric1: used, scale_by: 7, operation: add}
        - {name: subtract, type: scale, metric1: used, scale_by: 7, operation: subtract}
        - {name: multiply, type: scale, metric1: used, scale_by: 7, operation: multiply}
        - {name: divide, type: scale, metric1: used, scale_by: 7, operation: divide}
        - {name: percent, type: scale, metric1: used, scale_by: 7, operation: percent}
odd_operands:
  we_differ: Only readings are operands, and sums keep their temporality.
  processors:
    metricsgeneration:
      rules:
        - {name: used_divide_zero, type: calculate, metric1: used, metric2: zero, operation: divide}
        - {name: used_percent_zero, type: calculate, metric1: used, metric2: zero, operation: percent}
        - {name: used_add_zero, type: calculate, metric1: used, metric2: zero, operation: add}
        - {name: used_add_none, type: calculate, metric1: used, metric2: none, operation: add}
        - {name: used_add_histogram, type: calculate, metric1: used, metric2: histogram, operation: add}
        - {name: histogram_add_used, type: calculate, metric1: histogram, metric2: used, operation: add}
        - {name: none_add_used, type: calculate, metric1: none, metric2: used, operation: add}
        - {name: used_add_missing, type: calculate, metric1: used, metric2: missing, operation: add}
chained:
  processors:
    metricsgeneration:
      rules:
        - {name: a, type: scale, metric1: total, scale_by: 2, operation: add}
        - {name: b, type: scale, metric1: a, scale_by: 2, operation: add}
no_operation:
  processors:
    metricsgeneration:
      rules:
        - {name: a, type: scale, metric1: total, scale_by: 2}
bad_name:
  processors:
    metricsgeneration:
      rules:
        - {type: scale, metric1: a, scale_by: 1}
bad_type:
  processors:
    metricsgeneration:
      rules:
        - {name: n, metric1: a}
bad_metric1:
  processors:
    metricsgeneration:
      rules:
        - {name: n, type: scale, scale_by: 1}
bad_metric2:
  processors:
    metricsgeneration:
      rules:
        - {name: n, type: calculate, metric1: a}
bad_scale_by:
  processors:
    metricsgeneration:
      rules:
        - {name: n, type: scale, metric1: a, scale_by: -1}
bad_operation:
  processors:
    metricsgeneration:
      rules:
        - {name: n, type: scale, metric1: a, scale_by: 1, operation: x}
bad_same_name:
  processors:
    metricsgeneration:
      rules:
        - {name: a, type: scale, metric1: a, scale_by: 1, operation: add}
bad_same_name_2:
  processors:
    metricsgeneration:
      rules:
        - {name: b, type: calculate, metric1: a, metric2: b, operation: add}
paired_by_attributes:
  we_differ: Only readings are operands, and sums keep their temporality.
  gates: [metricsgeneration.MatchAttributes]
  processors:
    metricsgeneration:
      rules:
        - {name: add, unit: u, type: calculate, metric1: used, metric2: total, operation: add}
        - {name: percent, type: calculate, metric1: total, metric2: used, operation: percent}
        - {name: by_zero, type: calculate, metric1: used, metric2: zero, operation: divide}
        - {name: times_zero, type: calculate, metric1: used, metric2: zero, operation: multiply}
        - {name: with_none, type: calculate, metric1: used, metric2: none, operation: add}
        - {name: with_histogram, type: calculate, metric1: used, metric2: histogram, operation: add}
        - {name: scaled, type: scale, metric1: used, scale_by: 2, operation: multiply}
paired_by_attributes_of_each_type:
  gates: [metricsgeneration.MatchAttributes]
  otlp:
    - - scopeMetrics:
          - metrics:
              - {name: a, gauge: {dataPoints: [{attributes: {k: 1}, asInt: 1}, {attributes: {k: "1"}, asInt: 2}, {attributes: {k: null}, asInt: 4}, {attributes: {k: true}, asInt: 5}]}}
              - {name: b, gauge: {dataPoints: [{attributes: {k: 1.0}, asInt: 10}, {attributes: {k: "1"}, asInt: 20}, {attributes: {k: ""}, asInt: 40}, {attributes: {k: true, more: 1}, asInt: 50}]}}
  processors: {metricsgeneration: {rules: [{name: c, type: calculate, metric1: a, metric2: b, operation: add}]}}
