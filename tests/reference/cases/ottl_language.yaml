# Under `error_mode: ignore`, a statement that fails leaves its key absent; nil leaves it Empty.
_defaults:
  error_mode: ignore
  otlp:
    - - resource:
          attributes: {s: abc, code: "503", i: 7, f: 2.5, t: true, e: null, list: [1, two, [3]], map: {k: v, inner: {n: 1}}, key: k, b: {bytesValue: AQI=}}
        scopeMetrics: [{metrics: [{name: m, gauge: {dataPoints: [{asDouble: 1, timeUnixNano: 2000000000}]}}]}]
literals:
  statements:
    - context: resource
      statements:
        - set(attributes["int"], 9223372036854775807)
        - set(attributes["negative"], -9223372036854775807)
        - set(attributes["plus"], +4)
        - set(attributes["floats"], [1., .5, 1.5e-3, -2.0E+2])
        - set(attributes["bytes"], 0x10fF)
        - set(attributes["text"], "q\" b\\ \n\t\a\x41\101\u00e9\U0001F600\xff é")
        - set(attributes["nil"], nil)
        - set(attributes["lists"], [[], [1, "a", nil, true, attributes["s"]]])
        - 'set(attributes["maps"], {"a": 1 "b": {"c": [nil]}, "a": 2, "e": {},})'
leading_zero: {statements: ['set(resource.attributes["n"], 010)']}
leading_zero_eight: {statements: ['set(resource.attributes["n"], 08)']}
smallest_int: {statements: ['set(resource.attributes["n"], -9223372036854775808)']}
arithmetic:
  statements:
    - context: resource
      statements:
        - set(attributes["order"], 1 + 2 * 3 - 8 / 2 / 2)
        - set(attributes["brackets"], (1 + 2) * (3 - -4))
        - set(attributes["truncated"], -7 / 2)
        - set(attributes["wrapped"], 9223372036854775807 + attributes["i"])
        - set(attributes["product"], 9223372036854775807 * 3)
        - set(attributes["mixed"], attributes["i"] * attributes["f"])
        - set(attributes["int_by_zero"], 1 / 0)
        - set(attributes["float_by_zero"], 1.0 / 0.0)
        - set(attributes["text"], attributes["s"] + 1)
        - set(attributes["bool"], attributes["t"] + 1)
        - set(attributes["absent"], attributes["missing"] + 1)
        - set(attributes["negated"], -attributes["i"])
        - set(attributes["negated_float"], -(attributes["f"] + 1))
        - set(attributes["negated_text"], -attributes["s"])
        - set(attributes["plus_text"], +attributes["s"])
        - set(attributes["tight"], 3-1)
        - set(attributes["bracketed_text"], (attributes["s"]))
        - set(attributes["overflow"], 1.0e308 * 10.0)
comparisons:
  statements:
    - context: resource
      statements:
        - set(attributes["01"], 1) where 1 == 1.0
        - set(attributes["02"], 1) where true == 1
        - set(attributes["03"], 1) where 9007199254740993 == 9007199254740992.0
        - set(attributes["04"], 1) where 9007199254740993 == 9007199254740992
        - set(attributes["05"], 1) where attributes["missing"] != "x"
        - set(attributes["06"], 1) where attributes["code"] >= 500
        - set(attributes["07"], 1) where nil <= nil
        - set(attributes["08"], 1) where nil < nil
        - set(attributes["09"], 1) where attributes["e"] == nil
        - set(attributes["10"], 1) where false < true
        - set(attributes["11"], 1) where "a" < "b" and "é" > "z"
        - set(attributes["12"], 1) where [1] == [1.0]
        - set(attributes["13"], 1) where attributes["list"] == [1, "two", [3]]
        - 'set(attributes["14"], 1) where attributes["map"] == {"inner": {"n": 1}, "k": "v"}'
        - set(attributes["15"], 1) where [1] <= [1]
        - set(attributes["16"], 1) where attributes["b"] == 0x0102 and attributes["b"] < 0x02
        - set(attributes["17"], 1) where attributes["b"] != nil
        - set(attributes["18"], 1) where attributes["i"] + 1 > attributes["f"] * 3
        - set(attributes["19"], 1) where (attributes["i"] + 1) == 8
        - set(attributes["20"], 1) where [1] != [2]
logic:
  statements:
    - context: resource
      statements:
        - set(attributes["1"], 1) where true or false and false
        - set(attributes["2"], 1) where (true or false) and false
        - set(attributes["3"], 1) where not 1 == 2
        - set(attributes["4"], 1) where not (true and not false)
        - set(attributes["5"], 1) where true or 1 / 0 == 1
        - set(attributes["6"], 1) where not (false and 1 / 0 == 1)
        - set(attributes["7"], 1) where 1 / 0 == 1 or true
        - set(attributes["8"], 1) where not Concat(["a"], "")
        - set(attributes["9"], 1) where IsMatch("a", "a") == true
        - set(attributes["10"], 1) where 1 / 0 == 1 or attributes["i"] == 7
        - set(attributes["11"], 1) where 1 / 0 == 1 or 1 == 1
        - set(attributes["12"], 1) where not (1 / 0 == 1 and false)
reading_by_key:
  statements:
    - context: resource
      statements:
        - set(attributes["deep"], attributes["map"]["inner"]["n"])
        - set(attributes["by_path"], attributes["map"][attributes["key"]])
        - set(attributes["by_call"], attributes[Concat(["co", "de"], "")])
        - set(attributes["by_maths"], attributes["list"][attributes["i"] - 6])
        - set(attributes["nested_list"], attributes["list"][2][0])
        - set(attributes["missing_deep"], attributes["nope"]["x"]["y"])
        - set(attributes["out_of_range"], attributes["list"][3])
        - set(attributes["int_on_map"], attributes["map"][0])
        - set(attributes["text_on_list"], attributes["list"]["a"])
        - set(attributes["scalar"], attributes["s"]["a"])
        - set(attributes["empty"], attributes["e"]["a"])
        - set(attributes["nil_key"], attributes[attributes["nope"]])
        - set(attributes["negative"], attributes["list"][attributes["i"] - 8])
        - set(attributes["call_result"], Concat(["a"], "")[0])
writing_by_key:
  we_differ: a value that is copied into itself is copied as it was
  statements:
    - context: resource
      statements:
        - set(attributes["new"]["a"]["b"], 1)
        - set(attributes["padded"][2], 1)
        - set(attributes["list"][0], "first")
        - set(attributes["list"][9], 1)
        - set(attributes["s"]["below"], 1)
        - set(attributes["e"]["below"], 1)
        - set(attributes["copy"], attributes["map"])
        - set(attributes["copy"]["inner"]["n"], 2)
        - set(attributes["code"], attributes["missing"])
        - set(attributes[attributes["key"]], 1)
        - set(attributes[0], 1)
        - set(attributes["self"], attributes)
whole_map: {statements: [{context: resource, statements: ['set(attributes, "text")', 'set(attributes, attributes["map"])']}]}
whole_map_nil: {statements: ['set(resource.attributes, nil)']}
cache: {statements: ['set(resource.cache["x"]["y"], 1)', 'set(resource.attributes["out"], resource.cache)', 'delete_key(resource.cache, "x")', 'set(resource.attributes["after"], resource.cache["x"])']}
named_arguments: {statements: ['set(value = Concat(["a", "b"], delimiter = "-"), target = resource.attributes["n"])', 'replace_pattern(resource.attributes["s"], regex_pattern = "a", replacement = "x")', 'replace_pattern(resource.attributes["s"], regexPattern = "b", replacement = "y")']}
over_several_lines: {statements: ["set(\n resource . attributes [\"n\"] ,\t\"a\nb\"\n)\nwhere true"]}
concat:
  statements:
    - context: resource
      statements:
        - set(attributes["scalars"], Concat([attributes["s"], 1, 1.0, 2.5, true, nil, attributes["b"], attributes["missing"]], "|"))
        - set(attributes["floats"], Concat([1.0e16, 1.0e21, 1.0e-6, 1.0e-7, 123456789.125, -0.0], " "))
        - set(attributes["containers"], Concat([attributes["list"], attributes["map"]], " "))
        - 'set(attributes["literals"], Concat([["<a>", 1.0], {"z": "<&>", "a": 0x01}], " "))'
        - set(attributes["none"], Concat([], "-"))
        - set(attributes["from_path"], Concat(attributes["list"], attributes["key"]))
        - set(attributes["not_a_list"], Concat(attributes["s"], ""))
        - set(attributes["nil_list"], Concat(attributes["missing"], ""))
        - set(attributes["nil_delimiter"], Concat(["a"], attributes["missing"]))
        - set(attributes["infinite"], Concat([1.0e308 * 10.0], ""))
is_match:
  statements:
    - context: resource
      statements:
        - set(attributes["inside"], IsMatch(attributes["s"], "b"))
        - set(attributes["nil"], IsMatch(attributes["missing"], ".*"))
        - set(attributes["int"], IsMatch(attributes["i"], "^7$"))
        - set(attributes["bytes"], IsMatch(attributes["b"], "^0102$"))
        - set(attributes["in_map"], IsMatch(attributes["map"], "\"n\":1"))
        - set(attributes["final_newline"], IsMatch("a\n", "a$"))
        - set(attributes["ascii_digit"], IsMatch("٣", "\\d"))
        - set(attributes["posix"], IsMatch("a", "[[:alpha:]]\\z"))
        - set(attributes["unicode"], IsMatch("É", "x|(?i)\\p{Ll}"))
        - set(attributes["not_a_repeat"], IsMatch("a{,2}", "^a{,2}$"))
        - set(attributes["computed"], IsMatch("k", attributes["key"]))
        - set(attributes["computed_badly"], IsMatch("k", Concat([attributes["key"], "("], "")))
        - set(attributes["int_pattern"], IsMatch("7", attributes["i"]))
replace_pattern:
  we_differ: replacement_format counts without function too
  otlp: [[{resource: {attributes: {a: abc, b: abc, c: abc, d: abc, e: abc, f: aéb, g: aaa, h: "a b", i: 7, j: abc, k: abc, l: ab, m: abab, n: ""}}, scopeMetrics: [{metrics: [{name: m, gauge: {dataPoints: [{asInt: 1}]}}]}]}]]
  statements:
    - context: resource
      statements:
        - replace_pattern(attributes["a"], "(.*)", "p_$1")
        - replace_pattern(attributes["b"], "b*", "-")
        - replace_pattern(attributes["c"], "(?P<x>b)(z)?", "[$1x|$${1}x|$0|$01|$x|$${x}|$2|$9|$$$$|$-|\\1|$é]")
        - replace_pattern(attributes["d"], "b", "$${1")
        - replace_pattern(attributes["e"], "b", "$")
        - replace_pattern(attributes["f"], "", ".")
        - replace_pattern(attributes["g"], "^a", "x")
        - replace_pattern(attributes["h"], "\\b", "|")
        - replace_pattern(attributes["i"], "7", "x")
        - replace_pattern(attributes["missing"], ".*", "x")
        - replace_pattern(attributes["j"], "b", attributes["i"])
        - replace_pattern(attributes["k"], "b", "x", replacement_format = "<%s>")
        - replace_pattern(attributes["l"], "(?<n>a)|(?<n>b)", "<$n>")
        - replace_pattern(attributes["m"], "a*?", "-")
        - replace_pattern(attributes["n"], "^$", "empty")
delete_key:
  statements:
    - context: resource
      statements:
        - delete_key(attributes, "s")
        - delete_key(attributes, "missing")
        - delete_key(attributes["map"], attributes["key"])
        - delete_key(attributes["code"], "x")
        - delete_key(attributes["missing"], "x")
        - delete_key(attributes, attributes["i"])
keep_keys:
  statements:
    - context: resource
      statements:
        - keep_keys(attributes["map"], [attributes["key"]])
        - keep_keys(attributes, ["s", attributes["i"]])
        - keep_keys(attributes, attributes["list"])
        - set(cache["keys"], ["map", "i", "s", "other"])
        - keep_keys(attributes, cache["keys"])
keep_no_keys: {statements: ['keep_keys(resource.attributes, [])']}
propagate: {error_mode: propagate, statements: ['set(resource.attributes["n"], 1 / 0)']}
silent: {error_mode: silent, statements: ['set(resource.attributes["n"], 1 / 0)', 'set(resource.attributes["after"], 1)']}
group_overrides_error_mode: {error_mode: propagate, statements: [{error_mode: ignore, statements: ['set(resource.attributes["n"], 1 / 0)']}]}
unknown_error_mode: {error_mode: loud, statements: ['set(resource.attributes["n"], 1)']}
error_mode_in_capitals: {error_mode: IGNORE, statements: ['set(resource.attributes["n"], 1 / 0)']}
unclosed: {statements: ['set(resource.attributes["n"],']}
bare_exponent: {statements: ['set(resource.attributes["n"], 1e3)']}
odd_bytes: {statements: ['set(resource.attributes["n"], 0x123)']}
huge_int: {statements: ['set(resource.attributes["n"], 9223372036854775808)']}
huge_float: {statements: ['set(resource.attributes["n"], 1.0e999)']}
unknown_escape: {statements: ['set(resource.attributes["n"], "\d")']}
escaped_single_quote: {statements: ["set(resource.attributes[\"n\"], \"\\'\")"]}
single_quotes: {statements: ["set(resource.attributes['n'], 1)"]}
trailing_comma_in_list: {statements: ['set(resource.attributes["n"], [1,])']}
indexed_list: {statements: ['set(resource.attributes["n"], [1][0])']}
negative_literal_key: {statements: ['set(resource.attributes["n"], resource.attributes["list"][-1])']}
maths_on_literals_as_key: {statements: ['set(resource.attributes["n"], resource.attributes["list"][0 + 1])'], we_accept: "a key may be any arithmetic"}
float_key: {statements: ['set(resource.attributes["n"], resource.attributes["list"][1.0])']}
bool_key: {statements: ['set(resource.attributes["n"], resource.attributes[true])']}
text_in_maths: {statements: ['set(resource.attributes["n"], "a" + "b")']}
bracketed_literal_text: {statements: ['set(resource.attributes["n"], ("a"))']}
comparison_as_value: {statements: ['set(resource.attributes["n"], 1 == 1)']}
bare_path_as_condition: {statements: ['set(resource.attributes["n"], 1) where resource.attributes["t"]']}
double_not: {statements: ['set(resource.attributes["n"], 1) where not not true']}
double_sign: {statements: ['set(resource.attributes["n"], - -resource.attributes["i"])']}
chained_comparison: {statements: ['set(resource.attributes["n"], 1) where 1 < 2 < 3']}
converter_as_statement: {statements: ['Concat([resource.attributes["s"]], "")']}
editor_as_value: {statements: ['set(resource.attributes["n"], set(resource.attributes["m"], 1))']}
indexed_editor: {statements: ['set(resource.attributes["n"], 1)["x"]']}
unknown_function: {statements: ['sett(resource.attributes["n"], 1)']}
unknown_enum: {statements: ['set(resource.attributes["n"], NOPE)']}
unknown_field: {statements: ['set(resource.attribute["n"], 1)']}
extra_segment: {statements: ['set(resource.attributes["n"].x, 1)']}
key_on_a_scalar_field: {statements: ['set(metric.name["x"], "a")']}
too_few_arguments: {statements: ['set(resource.attributes["n"])']}
too_many_arguments: {statements: ['set(resource.attributes["n"], 1, 2)']}
unknown_argument: {statements: ['set(resource.attributes["n"], val = 1)']}
positional_after_named: {statements: ['set(target = resource.attributes["n"], 1)']}
literal_as_target: {statements: ['set("a", resource.attributes["n"])']}
literal_as_map: {statements: [{context: resource, statements: ['delete_key("a", "b")']}]}
literal_of_wrong_type: {statements: ['delete_key(resource.attributes, 1)']}
text_as_list: {statements: ['keep_keys(resource.attributes, "s")']}
wrong_type_in_list: {statements: ['keep_keys(resource.attributes, [1])']}
bad_regex: {statements: ['replace_pattern(resource.attributes["s"], "(", "")']}
back_reference: {statements: ['replace_pattern(resource.attributes["s"], "(a)\\1", "")']}
any_byte_escape: {statements: ['replace_pattern(resource.attributes["s"], "\\C", "")']}
computed_map_key: {statements: ['set(resource.attributes["n"], {resource.attributes["s"]: 1})']}
lambda: {statements: ['set(resource.attributes["n"], (k, _) => k == "a")']}
computed_key_on_a_call: {statements: ['set(resource.attributes["n"], Concat(["a"], "")[resource.attributes["s"]])']}
empty_statement: {statements: [""]}
