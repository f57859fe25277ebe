_twins: &twins
  - - resource: {attributes: {a: "1", b: "2"}}
      schemaUrl: https://one
      scopeMetrics:
        - scope: {name: lib, attributes: {tier: a}}
          schemaUrl: https://one
          metrics:
            - {name: m, unit: s, gauge: {dataPoints: [{asInt: 1}, {attributes: {a: "3"}, asInt: 2}, {attributes: {a: 1}, asInt: 7}]}}
            - {name: m, sum: {aggregationTemporality: 1, dataPoints: [{asInt: 3}]}}
    - resource: {attributes: {b: "2", a: "1"}}
      schemaUrl: https://two
      scopeMetrics:
        - scope: {name: lib, attributes: {tier: b}}
          schemaUrl: https://two
          metrics:
            - {name: m, unit: ms, gauge: {dataPoints: [{timeUnixNano: 5, asInt: 4, exemplars: [{asInt: 1}]}]}}
            - {name: m, sum: {aggregationTemporality: 2, dataPoints: [{asInt: 5}]}}
        - scope: {name: lib, version: "2"}
          metrics: [{name: m, gauge: {dataPoints: [{asInt: 8}]}}]
    - resource: {attributes: {a: "3", b: "2"}}
      scopeMetrics: [{scope: {name: lib}, metrics: [{name: m, gauge: {dataPoints: [{asInt: 6}]}}]}]
every_type: {we_differ: "Schema URLs and dropped counts stay, and so do metrics with no points.", otlp: [every_type], processors: {groupbyattrs: {keys: [gpu, l, e, missing]}}}
no_keys: {we_differ: "Schema URLs and dropped counts stay, and so do metrics with no points.", otlp: [every_type], processors: {groupbyattrs: {}}}
merging: {we_differ: "What differs in schema URL, unit or temporality is not merged.", otlp: *twins, processors: {groupbyattrs: {keys: []}}}
overriding: {we_differ: "What differs in schema URL, unit or temporality is not merged.", otlp: *twins, processors: {groupbyattrs: {keys: [a, a]}}}
unknown_key: {otlp: *twins, processors: {groupbyattrs: {key: [a]}}}
lifting_without_grouping:
  pages: &teams
    - &page |
      # TYPE DCGM_FI_DEV_GPU_UTIL gauge
      DCGM_FI_DEV_GPU_UTIL{gpu="0",namespace="team-a"} 10
      DCGM_FI_DEV_GPU_UTIL{gpu="1",namespace="team-b"} 60
    - *page
  statements: ['set(resource.attributes["team"], datapoint.attributes["namespace"]) where metric.name == "DCGM_FI_DEV_GPU_UTIL"']
lifting_after_grouping:
  pages: *teams
  processors: {groupbyattrs: {keys: [namespace]}}
  statements: ['set(resource.attributes["team"], resource.attributes["namespace"]) where resource.attributes["namespace"] != nil']
merging_again_and_again:
  pages: ["a{ns=\"x\"} 1\na{ns=\"y\"} 2\n", "a{ns=\"x\"} 3\na{ns=\"y\"} 4\n", "a{ns=\"x\"} 5\nb{ns=\"y\"} 6\n"]
  processors:
    filter: {metric_conditions: ['IsMatch(metric.name, "^scrape")']}
    groupbyattrs/apart: {keys: [ns]}
    transform: {metric_statements: ['delete_key(resource.attributes, "ns")']}
    groupbyattrs/together: {}
