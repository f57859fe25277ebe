_defaults: {otlp: [every_type]}
basic: {debug: basic}
normal: {debug: normal, we_differ: "a staleness marker is shown as one"}
detailed: {debug: detailed, we_differ: "a staleness marker is shown as one"}
capitalised: {debug: Normal, we_differ: "a staleness marker is shown as one"}
none: {debug: none}
_odd: &odd [[{scopeMetrics: [{metrics: [{name: g, gauge: {dataPoints: [{asDouble: NaN, timeUnixNano: 1767323045678000000}, {asDouble: "-Infinity", attributes: {f: 1.0e-7, g: 100000000.0, l: [1.0, "<", {z: 1, a: null}]}}, {asDouble: 0.00001}]}}]}]}]]
odd_values_normal: {debug: normal, otlp: *odd}
odd_values_detailed: {debug: detailed, otlp: *odd}
