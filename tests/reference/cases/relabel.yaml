_defaults: {pages: ["a{node=\"rack7-n12\",kind=\"Straße\",n=\"1\"} 1\nb{node=\"foo\\nbar\",kind=\"x\",n=\"x\"} 2\n"]}
replace:
  job:
    metric_relabel_configs:
      - {source_labels: [node], regex: "(rack[0-9]+)-(?P<rest>.*)", target_label: rack, replacement: "$$1/$${rest}/$1x/$${1}x/$0/$$$$/\\1"}
      - {source_labels: [node, missing, n], separator: "|", target_label: joined}
      - {source_labels: [missing], target_label: kind}
      - {source_labels: [n], regex: "(x)", target_label: "made_$1", replacement: 1}
      - {target_label: __tmp_kept, replacement: true}
      - {source_labels: [n], regex: 1, target_label: "dotted.name", replacement: 1.50}
      - {source_labels: [missing], regex: "", target_label: was_empty, replacement: "yes"}
      - {source_labels: [n], target_label: "$2", replacement: nameless}
anchored: {job: {metric_relabel_configs: [{source_labels: [node], regex: "rack7|foo.bar", action: KEEP}]}}
drop: {job: {metric_relabel_configs: [{source_labels: [__name__], regex: a, action: drop}]}}
keepequal: {job: {metric_relabel_configs: [{source_labels: [kind], target_label: n, action: keepequal}]}}
dropequal: {job: {metric_relabel_configs: [{source_labels: [kind], target_label: n, action: dropequal}]}}
hashmod: {job: {metric_relabel_configs: [{source_labels: [node], target_label: shard, modulus: 1000, action: hashmod}]}}
letter_case: {job: {metric_relabel_configs: [{source_labels: [kind], target_label: upper, action: uppercase}, {source_labels: [kind], target_label: lower, action: lowercase}, {source_labels: [missing], target_label: n, action: lowercase}]}}
labelmap: {job: {metric_relabel_configs: [{regex: "n(.*)", replacement: "n_$1", action: labelmap}, {regex: "(kind|node)", replacement: both, action: labelmap}]}}
labelmap_to_no_name: {job: {metric_relabel_configs: [{regex: "n(.*)", action: labelmap}]}}
labeldrop: {job: {metric_relabel_configs: [{regex: "n.*|instance", action: labeldrop}]}}
labelkeep: {job: {metric_relabel_configs: [{regex: "__name__|n", action: labelkeep}]}}
no_labels_left: {job: {metric_relabel_configs: [{regex: ".*", action: labeldrop}]}}
name_dropped: {job: {metric_relabel_configs: [{regex: __name__, action: labeldrop}]}}
series_collide: {job: {metric_relabel_configs: [{regex: id, action: labeldrop}]}, pages: ["a{id=\"1\"} 1\na{id=\"2\"} 2\n", "a{id=\"1\"} 3\n", ""]}
renamed_metric_loses_its_type:
  we_differ: "A renamed metric keeps its type."
  job: {metric_relabel_configs: [{source_labels: [__name__], target_label: __name__, replacement: "x_$1"}]}
  pages: ["# HELP c Counted.\n# TYPE c counter\nc 1\n# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_count 1\n"]
target_stage:
  record_request: true
  labels: {__meta_team: ml, __hidden: h, blank: ""}
  job:
    params: {module: [one, two]}
    relabel_configs:
      - {source_labels: [__name__], regex: a, action: drop}
      - {source_labels: [__meta_team, job, instance, __scheme__, __metrics_path__, __scrape_interval__, __scrape_timeout__, __param_module], target_label: saw}
      - {regex: "__(scrape_native_histograms|always.*|convert.*)__", action: labelmap}
      - {target_label: __param_module, replacement: three}
      - {target_label: __param_added, replacement: four}
      - {target_label: __metrics_path__, replacement: probe}
      - {target_label: instance, replacement: "gpu-1.example:9400"}
      - {target_label: job, replacement: ns/renamed}
dollar_brace_is_a_variable: {job: {metric_relabel_configs: [{source_labels: [n], target_label: t, replacement: "${1}"}]}}
unknown_action: {job: {metric_relabel_configs: [{action: remove}]}}
hashmod_without_modulus: {job: {metric_relabel_configs: [{action: hashmod, target_label: t}]}}
replace_without_target: {job: {metric_relabel_configs: [{source_labels: [n]}]}}
lowercase_with_replacement: {job: {metric_relabel_configs: [{action: lowercase, target_label: t, replacement: x}]}}
keepequal_with_regex: {job: {metric_relabel_configs: [{action: keepequal, target_label: t, regex: x}]}}
labeldrop_with_sources: {job: {metric_relabel_configs: [{action: labeldrop, source_labels: [n], regex: x}]}}
labeldrop_with_written_defaults: {job: {metric_relabel_configs: [{action: labeldrop, regex: n, separator: ";", replacement: "$1"}]}}
look_ahead: {job: {metric_relabel_configs: [{action: drop, regex: "(?!a).*"}]}}
unbalanced_regex: {job: {metric_relabel_configs: [{action: drop, source_labels: [__name__], regex: "a)|(?:c"}]}}
legacy_target_label: {job: {metric_name_validation_scheme: legacy, metric_relabel_configs: [{target_label: a.b, replacement: x}]}}
null_regex_is_empty: {job: {metric_relabel_configs: [{action: drop, source_labels: [x], regex: null}]}, pages: ["a{x=\"1\"} 1\nb 2\n"]}
