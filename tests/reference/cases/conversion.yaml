histogram:
  we_differ: "We take a histogram's count from +Inf, and send other parts that have no count as gauges."
  pages:
    - |
      # HELP h First token.
      # TYPE h histogram
      h_bucket{le="2",m="a"} 7
      h_bucket{le="0.5",m="a"} 3
      h_bucket{le="+Inf",m="a"} 100
      h_sum{m="a"} 9.5
      h_count{m="a"} 8
      h_sum{m="no buckets"} 1
      h_count{m="no buckets"} 2
      h_bucket{le="1",m="no sum, no inf"} 1.9
      h_count{m="no sum, no inf"} 3.7
      h_bucket{le="1",m="no count"} 1
      h_bucket{le="+Inf",m="no count"} 1
      h_bucket{le="x",m="bad le"} 1
      h_bucket{m="bad le"} 1
      h_count{m="bad le"} 1
      h_bucket{le="+Inf",m="only inf"} 4
      h_count{m="only inf"} 4
      h_bucket{le="-1",m="odd",quantile="0.5"} 0
      h_count{m="odd",quantile="0.5"} 0
      h_sum{m="odd",quantile="0.5"} 0
    - ""
histogram_values_go_wrong:
  we_differ: "We drop and count a point whose count is out of range."
  pages:
    - "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"2\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_count 3\nh_sum 1\n"
    - "# TYPE h histogram\nh_bucket{le=\"1\"} 5\nh_bucket{le=\"2\"} 2\nh_bucket{le=\"+Inf\"} 9\nh_count 9\nh_sum 1\n"
    - "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"2\"} 5\nh_bucket{le=\"+Inf\"} 5\nh_count 3\nh_sum 1\n"
    - "# TYPE h histogram\nh_bucket{le=\"1\"} NaN\nh_bucket{le=\"2\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_count 3\nh_sum 1\n"
    - "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"2\"} 2\nh_bucket{le=\"+Inf\"} 0\nh_count 3\nh_sum NaN\n"
    - "# TYPE h histogram\nh_bucket{le=\"1\"} -1\nh_bucket{le=\"2\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_count 3\nh_sum 1\n"
    - "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"2\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_count NaN\nh_sum 1\n"
    - "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"2\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_count +Inf\nh_sum 1\n"
histogram_loses_a_line:
  we_differ: "A point that loses a line goes on with the others."
  pages:
    - &whole "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"2\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_count 3\nh_sum 1\n"
    - "# TYPE h histogram\nh_bucket{le=\"2\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_count 3\nh_sum 1\n"
    - *whole
    - "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"2\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_count 3\n"
    - *whole
    - "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"2\"} 2\nh_count 3\nh_sum 1\n"
histogram_repeats_a_bound: {we_differ: "Of two buckets with one bound, the last is used.", pages: ["# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"1.0\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_count 3\n"]}
histogram_timestamps: {pages: ["# TYPE h histogram\nh_bucket{le=\"1\"} 1 1600000000000\nh_bucket{le=\"2\"} 2 1600000001000\nh_count 3 1600000000000\nh_sum 1\n"]}
histogram_odd_members: {we_differ: "A sample whose suffix does not belong to its family's type is a metric of its own.", pages: ["# TYPE h histogram\nh{le=\"1\"} 1\nh_total{le=\"2\"} 2\nh_count 3\nh_created 1600000000\n# TYPE k histogram\nk_count{le=\"1\"} 3\n"]}
summary:
  we_differ: "We take a histogram's count from +Inf, and send other parts that have no count as gauges."
  pages:
    - |
      # TYPE s summary
      s{quantile="0.99"} NaN
      s{quantile="0.5"} 2
      s_sum 9.5
      s_count 8
      s_count{m="only count",le="1"} 2
      s{m="no count",quantile="0.5"} 2
      s{m="bad",quantile="x"} 2
      s{m="bad"} 2
      s_count{m="bad"} 1
    - ""
summary_loses_a_quantile: {we_differ: "A point that loses a line goes on with the others.", pages: ["# TYPE s summary\ns{quantile=\"0.5\"} 2\ns{quantile=\"0.9\"} 3\ns_count 8\ns_sum 1\n", "# TYPE s summary\ns{quantile=\"0.5\"} 2\ns_count 8\ns_sum 1\n"]}
canonical_bounds:
  we_differ: "A renamed metric keeps its type."
  job: {metric_relabel_configs: [{source_labels: [__name__], regex: "(h_bucket|s)", target_label: __name__, replacement: seen_$1}]}
  pages: ["# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"1000000\"} 1\nh_bucket{le=\"100000\"} 1\nh_bucket{le=\"1234567.5\"} 1\nh_bucket{le=\"0.00001\"} 1\nh_bucket{le=\"0\"} 1\nh_bucket{le=\"inf\"} 1\nother{le=\"3\"} 1\n# TYPE s summary\ns{quantile=\"1\",le=\"1\"} 1\n# TYPE g gauge\ng{le=\"1\",quantile=\"1\"} 1\n"]
suffix_with_own_type: {pages: ["# TYPE h histogram\nh_count 1\n# TYPE h_sum gauge\nh_sum 2\n# TYPE c_total counter\nc_total 1\n# TYPE c_created gauge\nc_created 1600000000\n"]}
suffix_beside_a_gauge: {we_differ: "A sample whose suffix does not belong to its family's type is a metric of its own.", pages: ["# TYPE a gauge\na 1\na_count 2\n# TYPE b gauge\nb_sum 1\n# TYPE c counter\nc_total 1\nc_count 2\n# TYPE d gauge\nd_total 1\nd 2\n# HELP e Only help.\ne_info 1\n"]}
type_given_twice: {pages: ["# TYPE a gauge\na{x=\"1\"} 1\n# TYPE a counter\na{x=\"2\"} 2\n", "# TYPE a gauge\na{x=\"1\"} 1\n# TYPE a counter\na{x=\"2\"} 2\n"]}
page_has_report_names: {pages: ["# TYPE up counter\nup 7\nup{x=\"1\"} 8\nscrape_samples_scraped{x=\"1\"} 9\n"]}
staleness: {pages: ["# HELP a Kept.\n# TYPE a counter\na{p=\"1\"} 1\na{p=\"2\"} 2\nb 1\n", "b 2\n", "b 3\n", "# TYPE a counter\na{p=\"1\"} 1\nb 4\n", {status: 500}, {status: 500}, "b 5\n"]}
respelt_series_is_not_stale: {pages: ["a{x=\"1\",y=\"2\"} 1\n", "a{y=\"2\",x=\"1\"} 2\n"]}
target_info:
  labels: {team: ml}
  pages: ["a 1\n# TYPE target_info gauge\ntarget_info{service_version=\"1\",\"server.port\"=\"9\",blank=\"\"} 1\n", "a 2\n"]
scopes:
  pages:
    - |
      a{otel_scope_name="lib",otel_scope_version="1",otel_scope_schema_url="https://s",otel_scope_tier="x",k="1"} 1
      a{otel_scope_name="lib",otel_scope_version="1",otel_scope_schema_url="https://s",otel_scope_tier="y",k="1"} 2
      a{otel_scope_name="lib"} 3
      a{otel_scope_version="2"} 4
      a{otel_scope_tier="z"} 5
      a 6
      otel_scope_info{otel_scope_name="lib",extra="e"} 1
    - ""
clash_with_target_labels:
  labels: {pod: agent-1, zone: a, same: s}
  pages: ["a{pod=\"chat\",exported_pod=\"taken\",zone=\"\",same=\"s\",job=\"j\",instance=\"i\"} 1\nb{pod=\"chat\",exported_pod=\"\"} 1\n"]
honor_labels:
  job: {honor_labels: true}
  labels: {pod: agent-1, zone: a}
  pages: ["a{pod=\"chat\",zone=\"\"} 1\nb{job=\"pushed\",instance=\"node-1:9100\"} 2\nb{job=\"pushed\",instance=\"\"} 3\nb{instance=\"[::1]:80\"} 4\nb{instance=\"plain\"} 5\nb{instance=\"localhost:1\"} 6\nb{instance=\"0.0.0.0:1\"} 7\nb{instance=\"[2001:db8::1]:2\"} 8\nb{instance=\"a:b:c\"} 9\ntarget_info{job=\"only\",instance=\"info\",x=\"y\"} 1\n", ""]
external_labels:
  global: {external_labels: {cluster: c1, gpu: all, from_env: "$$REGION-$${REGION}"}}
  env: {REGION: eu}
  pages: ["a{gpu=\"0\"} 1\ntarget_info{x=\"1\"} 1\n"]
reserved_labels: {pages: ["a{__scheme__=\"x\",__metrics_path__=\"y\",__other=\"z\"} 1\n"]}
kubernetes_resource:
  labels:
    __meta_kubernetes_namespace: gpu-operator
    __meta_kubernetes_pod_name: dcgm-x
    __meta_kubernetes_pod_uid: u-1
    __meta_kubernetes_pod_container_name: exporter
    __meta_kubernetes_pod_node_name: from-pod
    __meta_kubernetes_node_name: from-node
    __meta_kubernetes_endpoint_node_name: from-endpoint
    __meta_kubernetes_pod_controller_kind: DaemonSet
    __meta_kubernetes_pod_controller_name: dcgm
  pages: ["a 1\n"]
extra_scrape_metrics: {job: {extra_scrape_metrics: true, sample_limit: 9, body_size_limit: 10B}, pages: ["a 1\n", "a 1\nb 2\nc 3\n", {status: 500}, "a x\n"]}
sample_limit: {job: {sample_limit: 2, metric_relabel_configs: [{source_labels: [__name__], regex: dropped, action: drop}]}, pages: ["a 1\nb 1\ndropped 1\n", "a 1\nc 1\nb 1\nd 1\n", "a 1\nc 1\nb 1\nd 1\n", "a 1\na 1\na 1\n"]}
label_limit: {job: {label_limit: 4}, pages: ["a{x=\"1\"} 1\n", "a{x=\"1\"} 1\nb{x=\"1\",y=\"2\"} 1\nc 1\n", "a{x=\"1\",y=\"\"} 1\n"]}
label_length_limits: {job: {label_name_length_limit: 8, label_value_length_limit: 16}, pages: ["a{abcdefgh=\"éééééééé\"} 1\n", "a{abcdefghi=\"1\"} 1\n", "a{x=\"ééééééééé\"} 1\n"]}
body_size_limit: {job: {body_size_limit: 8B}, pages: ["abcd 1\n", "abcde 1\n", {body: "abcd 1\n", gzip: true}]}
request_settings:
  record_request: true
  job:
    metrics_path: /a b/c
    params: {z: ["1", "2"], "a[]": ["x y&z"]}
    enable_compression: false
    scrape_timeout: 900ms
    scrape_protocols: [PrometheusText0.0.4, OpenMetricsText1.0.0]
    metric_name_escaping_scheme: dots
    basic_auth: {username: ann, password: "p:é"}
    http_headers: {X-Team: {values: [a], secrets: [b]}}
  pages: ["a 1\n"]
authorization: {record_request: true, job: {authorization: {type: Token, credentials: abc}}, pages: ["a 1\n"]}
bearer_token: {record_request: true, job: {bearer_token: abc}, pages: ["a 1\n"]}
