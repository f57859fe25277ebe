_defaults: {format: openmetrics}
types:
  we_differ: "A staleness marker has no start time."
  pages:
    - &types |
      # TYPE requests counter
      # HELP requests Said \"so\".\nTwice \\ \t.
      requests_total{code="200"} 7
      requests_created{code="200"} 1600000000.5
      # TYPE build info
      build_info{version="1"} 1
      # TYPE state stateset
      state{state="on"} 1
      state{state="off"} 0
      # TYPE what unknown
      what 4
      # TYPE queue gaugehistogram
      queue_bucket{le="1"} 2
      queue_bucket{le="+Inf"} 3
      queue_gcount 3
      queue_gsum 4.5
      # TYPE wait_seconds histogram
      # UNIT wait_seconds seconds
      wait_seconds_bucket{le="1"} 2
      wait_seconds_bucket{le="+Inf"} 3
      wait_seconds_count 3
      wait_seconds_sum 4.5
      wait_seconds_created 1600000001
      # TYPE size summary
      size{quantile="0.5"} 2
      size_count 3
      size_sum 4.5
      size_created 1600000002
      # EOF
    - *types
    - "# EOF\n"
created_first: {we_differ: "A sample whose suffix does not belong to its family's type is a metric of its own.", pages: ["# TYPE a counter\na_created 1600000000\na_total 1\n# TYPE b counter\nb_created 1600000000\n# TYPE c gauge\nc 1\nc_created 1600000000\n# TYPE d_total counter\nd_total 1\nd_created 1600000000\n# EOF\n"]}
counter_without_total: {pages: ["# TYPE a counter\na 1\na_created 1600000000\n# TYPE b counter\nb 1\nb_total 2\n# EOF\n"]}
_units: &units |
  # TYPE a_seconds counter
  # UNIT a_seconds seconds
  a_seconds_total 1
  # TYPE b_bytes_per_second gauge
  # UNIT b_bytes_per_second bytes_per_second
  b_bytes_per_second 1
  # TYPE c_ratio gauge
  # UNIT c_ratio ratio
  c_ratio 1
  # UNIT d_kilobytes_per_minute kilobytes_per_minute
  d_kilobytes_per_minute 1
  # UNIT e_tebibytes_per_week tebibytes_per_week
  e_tebibytes_per_week 1
  # UNIT f_tibibytes_per_year tibibytes_per_year
  f_tibibytes_per_year 1
  # UNIT g_widgets_per_month widgets_per_month
  g_widgets_per_month 1
  # TYPE h_total gauge
  h_total 1
  # TYPE i_celsius summary
  # UNIT i_celsius celsius
  i_celsius_count 1
  # TYPE seconds counter
  seconds_total 1
  # TYPE j__k counter
  j__k_total 1
  # EOF
units: {pages: [*units]}
trimmed_suffixes: {receiver: {trim_metric_suffixes: true}, pages: [*units]}
bad_unit: {pages: ["# UNIT a seconds\na 1\n# EOF\n", "# UNIT a \na 1\n# EOF\n", "# UNIT aseconds seconds\na 1\n# EOF\n"]}
exemplars:
  pages:
    - &exemplars |
      # TYPE a counter
      a_total{k="ids"} 1 # {trace_id="0af7651916cd43dd8448eb211c80319c",span_id="b7ad6b7169203331",who="me"} 0.5 1600000000.25
      a_total{k="short"} 1 # {trace_id="abc1",span_id="zz"} 2
      a_total{k="zero"} 1 # {trace_id="00000000000000000000000000000000",SPAN_ID="B7AD6B7169203331"} 2
      a_total{k="none"} 1 1600000000 # {} 3
      a_total{k="escaped"} 1 # {e="a\"b\\c",empty="","q.n"="v"} 3
      # TYPE g gauge
      g 1 # {x="y"} 1
      # TYPE h histogram
      h_bucket{le="1"} 1 # {n="1"} 0.3
      h_bucket{le="+Inf"} 2 # {n="2"} 7
      h_count 2
      h_sum 7.3
      # TYPE s summary
      s_count 1 # {n="1"} 1
      # EOF
    - *exemplars
bad_exemplars: {pages: ["a 1 # {x=\"1\"}\n# EOF\n", "a 1 # x\n# EOF\n", "a 1 # {x=\"1\"} 1 NaN\n# EOF\n", "a 1 # {x=\"1\"} 1 2 3\n# EOF\n"]}
timestamps: {pages: ["a 1 1600000000.1239\nb 1 1.6e9\nc 1 -1\n# EOF\n", "a 1 NaN\n# EOF\n"]}
endings: {pages: ["a 1\n# EOF", "a 1\n", "a 1\n# EOF\n\n", "a 1\n# EOF\nb 1\n", "a 1", "a 1\n# EOF\n"]}
strict_spacing: {pages: ["a  1\n# EOF\n", "a 1 \n# EOF\n", "a {x=\"1\"} 1\n# EOF\n", "a{x=\"1\", y=\"2\"} 1\n# EOF\n", "a{x=\"1\"y=\"2\"} 1\n# EOF\n", "a{x=\"1\",} 1\n# EOF\n", "\na 1\n# EOF\n", "# note\na 1\n# EOF\n", "a{x=\"1\"}1\n# EOF\n", "a{} 1\n# EOF\n"]}
strict_metadata: {pages: ["# TYPE a untyped\n# EOF\n", "# HELP a\n# EOF\n", "# HELP a \na 1\n# EOF\n", "a{x=\"1\n2\"} 1\n# EOF\n"]}
utf8_names: {pages: ["# TYPE \"a.b\" counter\n# HELP \"a.b\" Dotted.\n{\"a.b_total\",\"c.d\"=\"e\"} 1\n# EOF\n"]}
format_changes: {pages: ["# TYPE a counter\na_total 1\n# EOF\n", {format: text, body: "# TYPE a_total counter\na_total 2\n"}]}
