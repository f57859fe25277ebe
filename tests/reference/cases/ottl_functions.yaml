# One case for each function. A statement that fails leaves its key absent; nil leaves it Empty.
_defaults:
  error_mode: ignore
  otlp:
    - - resource:
          attributes: {s: abc, code: "503", i: 7, f: 2.5, t: true, e: null, list: [1, two, [3]], words: [b, c, a], map: {k: v, inner: {n: 1}}, b: {bytesValue: AQI=}}
        scopeMetrics: [{metrics: [{name: m, gauge: {dataPoints: [{asDouble: 1}]}}]}]
append:
  statements:
    - context: resource
      statements:
        - append(attributes["list"], 4)
        - append(attributes["s"], values = ["x", 1.5])
        - append(attributes["new"], "a", ["b"])
        - append(attributes["i"], attributes["missing"])
        - append(attributes["map"], [1])
        - append(attributes["e"], attributes["b"])
        - 'append(attributes["b"], {"a": 1})'
        - append(attributes["f"], values = [])
        - append(attributes["code"], [1])
        - append(attributes["words"], attributes["map"])
        - 'append(attributes["n"], {"a": 1})'
clear:
  statements:
    - context: resource
      statements:
        - clear(attributes["s"])
        - clear(attributes["i"])
        - clear(attributes["f"])
        - clear(attributes["t"])
        - clear(attributes["list"])
        - clear(attributes["map"])
        - clear(attributes["b"])
        - clear(attributes["e"])
        - clear(attributes["missing"])
delete_index:
  statements:
    - context: resource
      statements:
        - set(attributes["a"], [0, 1, 2, 3])
        - set(attributes["c"], attributes["a"])
        - set(attributes["d"], attributes["a"])
        - set(attributes["g"], attributes["a"])
        - delete_index(attributes["a"], 1)
        - delete_index(attributes["c"], 1, 3)
        - delete_index(attributes["d"], 4)
        - delete_index(attributes["d"], -1)
        - delete_index(attributes["d"], 2, 1)
        - delete_index(attributes["d"], 1, 9)
        - delete_index(attributes["d"], 1, 1)
        - delete_index(attributes["g"], 0, 4)
        - delete_index(attributes["s"], 0)
        - delete_index(attributes["missing"], 0)
delete_matching_keys:
  statements:
    - context: resource
      statements:
        - delete_matching_keys(attributes["map"], "nn")
        - delete_matching_keys(attributes["s"], ".")
        - delete_matching_keys(attributes["missing"], ".")
        - delete_matching_keys(attributes, "^.$")
        - set(attributes["order"], Keys(attributes))
keep_matching_keys:
  statements:
    - context: resource
      statements:
        - keep_matching_keys(attributes["s"], ".")
        - keep_matching_keys(attributes["missing"], ".")
        - keep_matching_keys(attributes, "s")
flatten:
  we_differ: a dot stands between the indices of nested lists
  statements:
    - context: resource
      statements:
        - 'set(attributes["a"], {"x": [{"y": {"z": 1}}, [2, 3]], "none": {}, "no": []})'
        - set(attributes["c"], attributes["a"])
        - set(attributes["d"], attributes["a"])
        - flatten(attributes["a"])
        - flatten(attributes["c"], "p", 1)
        - flatten(attributes["d"], depth = 2)
        - set(attributes["g"]["a"]["b"], 1)
        - set(attributes["g"]["a.b"], 2)
        - set(attributes["h"], attributes["g"])
        - flatten(attributes["g"])
        - flatten(attributes["h"], resolve_conflicts = true)
        - set(attributes["j"]["a"], [1, 2])
        - set(attributes["j"]["a.0"], 3)
        - flatten(attributes["j"], resolve_conflicts = true)
        - set(attributes["l"], ParseJSON("{\"x\":[[{\"y\":[1]},[2]]]}"))
        - set(attributes["m"], attributes["l"])
        - flatten(attributes["l"])
        - flatten(attributes["m"], resolve_conflicts = true)
        - flatten(attributes["s"])
        - flatten(attributes["missing"])
        - 'set(attributes["k"], {"a": {"b": {"c": 1}}})'
        - flatten(attributes["k"], "", 1)
limit:
  statements:
    - context: resource
      statements:
        - limit(attributes["s"], 0, [])
        - limit(attributes["missing"], 0, [])
        - limit(attributes["map"], 0, [])
        - delete_key(attributes, "s")
        - limit(attributes, 4, ["map", "absent"])
merge_maps:
  statements:
    - context: resource
      statements:
        - set(attributes["a"], attributes["map"])
        - set(attributes["c"], attributes["map"])
        - 'merge_maps(attributes["a"], {"k": 1, "x": 2}, "insert")'
        - 'merge_maps(attributes["c"], {"k": 1, "x": 2}, "update")'
        - merge_maps(attributes, attributes["map"], "upsert")
        - set(attributes["inner"]["n"], 2)
        - merge_maps(attributes["map"], attributes["missing"], "upsert")
        - merge_maps(attributes["s"], attributes["map"], "upsert")
replace_pattern_with_function:
  we_differ: replacement_format counts without function too
  statements:
    - context: resource
      statements:
        - set(attributes["a"], "ab-ab-cab")
        - set(attributes["c"], attributes["a"])
        - set(attributes["d"], attributes["a"])
        - set(attributes["g"], attributes["a"])
        - set(attributes["h"], attributes["a"])
        - set(attributes["j"], attributes["a"])
        - set(attributes["k"], attributes["a"])
        - replace_pattern(attributes["a"], "^a(b)", "$1", ToUpperCase)
        - replace_pattern(attributes["c"], "c(ab)", "$1", MD5, "<%s>")
        - replace_pattern(attributes["d"], "c", "x", replacement_format = "<%s>")
        - replace_pattern(attributes["g"], "c", "x", FNV)
        - replace_pattern(attributes["h"], "c", "x", MD5, "%d")
        - replace_pattern(attributes["j"], "c", "x", ToUpperCase, "%s%%")
        - replace_pattern(attributes["k"], "x*", "y", ToUpperCase)
replace_all_patterns:
  we_differ: a key stays if its function fails
  statements:
    - context: resource
      statements:
        - 'set(attributes["a"], {"x": "ab"})'
        - set(attributes["c"], attributes["a"])
        - set(attributes["d"], attributes["a"])
        - replace_all_patterns(attributes["a"], "value", "a(b)", "$1", ToUpperCase, "<%s>")
        - replace_all_patterns(attributes["c"], "key", "x", "y", FNV)
        - replace_all_patterns(attributes["d"], "value", "a", "y", FNV)
        - replace_all_patterns(attributes, "value", "(.*)", "p_$1")
        - replace_all_patterns(attributes, "key", "^[if]$", "n")
        - replace_all_patterns(attributes["s"], "key", "a", "b")
        - replace_all_patterns(attributes["missing"], "key", "a", "b")
replace_match:
  we_differ: replacement_format counts without function too
  statements:
    - context: resource
      statements:
        - set(attributes["a"], "/x/y")
        - set(attributes["c"], "cat")
        - set(attributes["d"], "b1")
        - set(attributes["g"], "a*")
        - set(attributes["h"], "ab")
        - replace_match(attributes["a"], "/*", "$1")
        - replace_match(attributes["c"], "{dog,c?t}", "pet", ToUpperCase, "<%s>")
        - replace_match(attributes["d"], "[a-c][!x]", "y")
        - replace_match(attributes["g"], "a\\*", "y", replacement_format = "<%s>")
        - replace_match(attributes["s"], "b", "y")
        - replace_match(attributes["i"], "*", "y")
        - replace_match(attributes["missing"], "*", "y")
        - replace_match(attributes["h"], "*", "y", FNV)
replace_all_matches:
  statements:
    - context: resource
      statements:
        - replace_all_matches(attributes, "*", "y")
        - replace_all_matches(attributes["map"], "v", "w", ToUpperCase, "<%s>")
        - replace_all_matches(attributes["s"], "*", "y")
        - replace_all_matches(attributes["missing"], "*", "y")
stringify_all:
  statements:
    - context: resource
      statements:
        - stringify_all(attributes["s"])
        - stringify_all(attributes["missing"])
        - set(attributes["tiny"], 1.0e-7)
        - stringify_all(attributes)
truncate_all:
  statements:
    - context: resource
      statements:
        - 'set(attributes["a"], {"x": "éééé", "y": "abcdef", "z": 0x0102030405, "w": "abc"})'
        - set(attributes["c"], attributes["a"])
        - truncate_all(attributes["a"], 3)
        - truncate_all(attributes["c"], 5, true, "..")
        - truncate_all(attributes["map"], 0)
        - truncate_all(attributes["s"], 1)
        - truncate_all(attributes["missing"], 1)
        - truncate_all(attributes, 2, false)
Int:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Int(attributes["s"]))
        - set(cache["01"], Int(attributes["code"]))
        - set(cache["02"], Int(attributes["i"]))
        - set(cache["03"], Int(attributes["f"]))
        - set(cache["04"], Int(attributes["t"]))
        - set(cache["05"], Int(attributes["list"]))
        - set(cache["06"], Int(attributes["map"]))
        - set(cache["07"], Int(attributes["b"]))
        - set(cache["08"], Int(attributes["missing"]))
        - set(cache["09"], Int(String(attributes["f"])))
        - set(cache["10"], Int(Concat([" ", attributes["i"]], "")))
        - set(cache["11"], Int(Concat([attributes["i"], 0], "_")))
        - set(cache["12"], Int("+4"))
        - set(cache["13"], Int(Concat([attributes["i"], 9223372036854775807], "")))
        - set(cache["14"], Int(-2.9))
        - set(cache["15"], Int(1.0e30))
        - set(cache["16"], Int(Double("NaN")))
        - set(attributes, cache)
Double:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Double(attributes["s"]))
        - set(cache["01"], Double(attributes["code"]))
        - set(cache["02"], Double(attributes["i"]))
        - set(cache["03"], Double(attributes["f"]))
        - set(cache["04"], Double(attributes["t"]))
        - set(cache["05"], Double(attributes["list"]))
        - set(cache["06"], Double(attributes["map"]))
        - set(cache["07"], Double(attributes["b"]))
        - set(cache["08"], Double(attributes["missing"]))
        - set(cache["09"], Double("1e3"))
        - set(cache["10"], Double(Concat([" ", attributes["i"]], "")))
        - set(cache["11"], Double("0x1p4"))
        - set(cache["12"], Double(Concat([attributes["i"], 0], "_")))
        - set(cache["13"], Double(Concat([attributes["i"], 999], "e")))
        - set(cache["14"], Double("-inf"))
        - set(attributes, cache)
Bool:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Bool(attributes["s"]))
        - set(cache["01"], Bool(attributes["code"]))
        - set(cache["02"], Bool(attributes["i"]))
        - set(cache["03"], Bool(attributes["f"]))
        - set(cache["04"], Bool(attributes["t"]))
        - set(cache["05"], Bool(attributes["list"]))
        - set(cache["06"], Bool(attributes["map"]))
        - set(cache["07"], Bool(attributes["b"]))
        - set(cache["08"], Bool(attributes["missing"]))
        - set(cache["09"], Bool("T"))
        - set(cache["10"], Bool("False"))
        - set(cache["11"], Bool(0))
        - set(cache["12"], Bool(0.0))
        - set(attributes, cache)
String:
  statements:
    - context: resource
      statements:
        - set(cache["00"], String(attributes["s"]))
        - set(cache["01"], String(attributes["code"]))
        - set(cache["02"], String(attributes["i"]))
        - set(cache["03"], String(attributes["f"]))
        - set(cache["04"], String(attributes["t"]))
        - set(cache["05"], String(attributes["list"]))
        - set(cache["06"], String(attributes["map"]))
        - set(cache["07"], String(attributes["b"]))
        - set(cache["08"], String(attributes["missing"]))
        - set(cache["09"], String(1.0e16))
        - set(cache["10"], String(1.0e-7))
        - set(cache["11"], String(1.0e21))
        - set(cache["12"], String(Double("NaN")))
        - set(cache["13"], String(["<"]))
        - set(cache["14"], String(Duration("1s")))
        - set(cache["15"], String(Time("1970-01-01 00:00:01.000005", "%F %T", "UTC")))
        - set(attributes, cache)
Hex:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Hex(attributes["s"]))
        - set(cache["01"], Hex(attributes["code"]))
        - set(cache["02"], Hex(attributes["i"]))
        - set(cache["03"], Hex(attributes["f"]))
        - set(cache["04"], Hex(attributes["t"]))
        - set(cache["05"], Hex(attributes["list"]))
        - set(cache["06"], Hex(attributes["map"]))
        - set(cache["07"], Hex(attributes["b"]))
        - set(cache["08"], Hex(attributes["missing"]))
        - set(cache["09"], Hex(-1))
        - set(attributes, cache)
ParseInt:
  statements:
    - context: resource
      statements:
        - set(cache["00"], ParseInt("-ff", 16))
        - set(cache["01"], ParseInt("0x1_f", 0))
        - set(cache["02"], ParseInt("017", 0))
        - set(cache["03"], ParseInt("0b11", 0))
        - set(cache["04"], ParseInt("0x1f", 16))
        - set(cache["05"], ParseInt("1_0", 10))
        - set(cache["06"], ParseInt("z", 36))
        - set(cache["07"], ParseInt("1", attributes["i"] * 9))
        - set(cache["08"], ParseInt("9223372036854775808", 10))
        - set(cache["09"], ParseInt("", 10))
        - set(cache["10"], ParseInt(attributes["i"], 10))
        - set(cache["11"], ParseInt(attributes["missing"], 10))
        - set(attributes, cache)
Log:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Log(attributes["s"]))
        - set(cache["01"], Log(attributes["code"]))
        - set(cache["02"], Log(attributes["i"]))
        - set(cache["03"], Log(attributes["f"]))
        - set(cache["04"], Log(attributes["t"]))
        - set(cache["05"], Log(attributes["list"]))
        - set(cache["06"], Log(attributes["map"]))
        - set(cache["07"], Log(attributes["b"]))
        - set(cache["08"], Log(attributes["missing"]))
        - set(cache["09"], Log(0))
        - set(cache["10"], Log(-1.0))
        - set(attributes, cache)
IsBool:
  statements:
    - context: resource
      statements:
        - set(cache["00"], IsBool(attributes["s"]))
        - set(cache["01"], IsBool(attributes["code"]))
        - set(cache["02"], IsBool(attributes["i"]))
        - set(cache["03"], IsBool(attributes["f"]))
        - set(cache["04"], IsBool(attributes["t"]))
        - set(cache["05"], IsBool(attributes["list"]))
        - set(cache["06"], IsBool(attributes["map"]))
        - set(cache["07"], IsBool(attributes["b"]))
        - set(cache["08"], IsBool(attributes["missing"]))
        - set(attributes, cache)
IsInt:
  statements:
    - context: resource
      statements:
        - set(cache["00"], IsInt(attributes["s"]))
        - set(cache["01"], IsInt(attributes["code"]))
        - set(cache["02"], IsInt(attributes["i"]))
        - set(cache["03"], IsInt(attributes["f"]))
        - set(cache["04"], IsInt(attributes["t"]))
        - set(cache["05"], IsInt(attributes["list"]))
        - set(cache["06"], IsInt(attributes["map"]))
        - set(cache["07"], IsInt(attributes["b"]))
        - set(cache["08"], IsInt(attributes["missing"]))
        - set(attributes, cache)
IsDouble:
  statements:
    - context: resource
      statements:
        - set(cache["00"], IsDouble(attributes["s"]))
        - set(cache["01"], IsDouble(attributes["code"]))
        - set(cache["02"], IsDouble(attributes["i"]))
        - set(cache["03"], IsDouble(attributes["f"]))
        - set(cache["04"], IsDouble(attributes["t"]))
        - set(cache["05"], IsDouble(attributes["list"]))
        - set(cache["06"], IsDouble(attributes["map"]))
        - set(cache["07"], IsDouble(attributes["b"]))
        - set(cache["08"], IsDouble(attributes["missing"]))
        - set(attributes, cache)
IsString:
  statements:
    - context: resource
      statements:
        - set(cache["00"], IsString(attributes["s"]))
        - set(cache["01"], IsString(attributes["code"]))
        - set(cache["02"], IsString(attributes["i"]))
        - set(cache["03"], IsString(attributes["f"]))
        - set(cache["04"], IsString(attributes["t"]))
        - set(cache["05"], IsString(attributes["list"]))
        - set(cache["06"], IsString(attributes["map"]))
        - set(cache["07"], IsString(attributes["b"]))
        - set(cache["08"], IsString(attributes["missing"]))
        - set(attributes, cache)
IsMap:
  statements:
    - context: resource
      statements:
        - set(cache["00"], IsMap(attributes["s"]))
        - set(cache["01"], IsMap(attributes["code"]))
        - set(cache["02"], IsMap(attributes["i"]))
        - set(cache["03"], IsMap(attributes["f"]))
        - set(cache["04"], IsMap(attributes["t"]))
        - set(cache["05"], IsMap(attributes["list"]))
        - set(cache["06"], IsMap(attributes["map"]))
        - set(cache["07"], IsMap(attributes["b"]))
        - set(cache["08"], IsMap(attributes["missing"]))
        - set(attributes, cache)
IsList:
  statements:
    - context: resource
      statements:
        - set(cache["00"], IsList(attributes["s"]))
        - set(cache["01"], IsList(attributes["code"]))
        - set(cache["02"], IsList(attributes["i"]))
        - set(cache["03"], IsList(attributes["f"]))
        - set(cache["04"], IsList(attributes["t"]))
        - set(cache["05"], IsList(attributes["list"]))
        - set(cache["06"], IsList(attributes["map"]))
        - set(cache["07"], IsList(attributes["b"]))
        - set(cache["08"], IsList(attributes["missing"]))
        - set(attributes, cache)
IsEmpty:
  statements:
    - context: resource
      statements:
        - set(cache["00"], IsEmpty(attributes["s"]))
        - set(cache["01"], IsEmpty(attributes["code"]))
        - set(cache["02"], IsEmpty(attributes["i"]))
        - set(cache["03"], IsEmpty(attributes["f"]))
        - set(cache["04"], IsEmpty(attributes["t"]))
        - set(cache["05"], IsEmpty(attributes["list"]))
        - set(cache["06"], IsEmpty(attributes["map"]))
        - set(cache["07"], IsEmpty(attributes["b"]))
        - set(cache["08"], IsEmpty(attributes["missing"]))
        - set(cache["09"], IsEmpty(""))
        - set(cache["10"], IsEmpty(0))
        - set(cache["11"], IsEmpty(0.0))
        - set(cache["12"], IsEmpty(false))
        - set(cache["13"], IsEmpty([]))
        - set(cache["14"], IsEmpty({}))
        - set(cache["15"], IsEmpty(0x00))
        - set(cache["16"], IsEmpty(Duration("0s")))
        - set(cache["17"], IsEmpty(Unix(0)))
        - set(cache["18"], IsEmpty(SpanID(0x0000000000000000)))
        - set(attributes, cache)
HasPrefix:
  statements:
    - context: resource
      statements:
        - set(cache["00"], HasPrefix(attributes["s"], "ab"))
        - set(cache["01"], HasPrefix(attributes["s"], "b"))
        - set(cache["02"], HasPrefix(attributes["s"], ""))
        - set(cache["03"], HasPrefix(attributes["missing"], "a"))
        - set(cache["04"], HasPrefix(attributes["i"], "7"))
        - set(attributes, cache)
HasSuffix:
  statements:
    - context: resource
      statements:
        - set(cache["00"], HasSuffix(attributes["s"], "bc"))
        - set(cache["01"], HasSuffix(attributes["s"], "b"))
        - set(cache["02"], HasSuffix(attributes["missing"], "a"))
        - set(cache["03"], HasSuffix(attributes["i"], "7"))
        - set(attributes, cache)
IsInCIDR:
  statements:
    - context: resource
      statements:
        - set(cache["00"], IsInCIDR("10.1.2.3", ["192.0.2.0/24", "10.9.0.0/8"]))
        - set(cache["01"], IsInCIDR("::1", ["10.0.0.0/8"]))
        - set(cache["02"], IsInCIDR("::ffff:10.0.0.1", ["10.0.0.0/8"]))
        - set(cache["03"], IsInCIDR("2001:db8::1", ["2001:db8::/32"]))
        - set(cache["04"], IsInCIDR(attributes["s"], ["10.0.0.0/8"]))
        - set(cache["05"], IsInCIDR("10.0.0.1", [attributes["s"]]))
        - set(cache["06"], IsInCIDR(attributes["missing"], ["10.0.0.0/8"]))
        - set(attributes, cache)
IsValidLuhn:
  statements:
    - context: resource
      statements:
        - set(cache["00"], IsValidLuhn(attributes["s"]))
        - set(cache["01"], IsValidLuhn(attributes["code"]))
        - set(cache["02"], IsValidLuhn(attributes["i"]))
        - set(cache["03"], IsValidLuhn(attributes["f"]))
        - set(cache["04"], IsValidLuhn(attributes["t"]))
        - set(cache["05"], IsValidLuhn(attributes["list"]))
        - set(cache["06"], IsValidLuhn(attributes["map"]))
        - set(cache["07"], IsValidLuhn(attributes["b"]))
        - set(cache["08"], IsValidLuhn(attributes["missing"]))
        - set(cache["09"], IsValidLuhn("17893729974"))
        - set(cache["10"], IsValidLuhn(18))
        - set(cache["11"], IsValidLuhn(" 1 8 "))
        - set(cache["12"], IsValidLuhn(""))
        - set(cache["13"], IsValidLuhn("0"))
        - set(attributes, cache)
Format:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Format("%s %d %v %t %f %q %x %%", [attributes["s"], attributes["i"], attributes["f"], attributes["t"], attributes["f"], attributes["s"], attributes["s"]]))
        - set(cache["01"], Format("%05d|%-4s|%+.2f|%e|%g|%X|%o|%b|%c|%8.3s|%#x|%U", [-7, "a", attributes["f"], attributes["f"], 1.0e21, 255, 8, 5, 233, "abcde", 255, 65]))
        - set(cache["02"], Format("%d %s %f %s %v", [attributes["s"], attributes["i"], attributes["i"], nil, nil]))
        - set(cache["03"], Format("%s %s", ["a"]))
        - set(cache["04"], Format("%s", ["a", 1, nil]))
        - set(cache["05"], Format("%[2]s %[1]s", ["a", "b"]))
        - set(cache["06"], Format("%v %s %v %v %x", [[1, "a"], ["a", 1], 1000000.0, attributes["b"], attributes["b"]]))
        - set(cache["07"], Format("%T %T %T %T", [1, 1.0, "a", true]))
        - set(cache["08"], Format("%v %d %", [Duration("90s"), Duration("1ms")]))
        - set(cache["09"], Format("%v|%g|%v|%+v|%5t|%.2x", [1.0e21, 1234567.0, 0.00001, 1, true, "abc"]))
        - set(cache["10"], Format("%v", [Time("2026-01-02", "%F", "UTC")]))
        - set(cache["11"], Format("%.3g %6.2v %q %05s", [1234.5, attributes["f"], "é\n\"\x01", "a"]))
        - set(attributes, cache)
Split:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Split("a,b,,c", ","))
        - set(cache["01"], Split("aé", ""))
        - set(cache["02"], Split("", ","))
        - set(cache["03"], Split("", ""))
        - set(cache["04"], Split("a,b", ",")[1])
        - set(cache["05"], Split("a,b", ",")[2])
        - set(cache["06"], Split(attributes["missing"], ","))
        - set(cache["07"], Split(attributes["i"], ","))
        - set(cache["08"], IsList(Split("a", ",")))
        - set(attributes, cache)
Substring:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Substring(attributes["s"], 1, 2))
        - set(cache["01"], Substring(attributes["s"], 1, 3))
        - set(cache["02"], Substring(attributes["s"], attributes["i"] - 8, 1))
        - set(cache["03"], Substring(attributes["s"], 0, attributes["i"] - 7))
        - set(cache["04"], Substring("éa", 2, 1))
        - set(cache["05"], Substring("ééé", 1, 4, true))
        - set(cache["06"], Substring("ééé", 1, 1, true))
        - set(cache["07"], Len(Substring("é", 0, 1)))
        - set(cache["08"], Substring(attributes["missing"], 0, 1))
        - set(cache["09"], Substring(attributes["i"], 0, 1))
        - set(attributes, cache)
Trim:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Trim(" \ta  "))
        - set(cache["01"], Trim("abxba", "ab"))
        - set(cache["02"], Trim(" a", ""))
        - set(cache["03"], Trim(attributes["missing"]))
        - set(cache["04"], Trim(attributes["i"]))
        - set(attributes, cache)
TrimPrefix:
  statements:
    - context: resource
      statements:
        - set(cache["00"], TrimPrefix("aab", "a"))
        - set(cache["01"], TrimPrefix(attributes["s"], "x"))
        - set(cache["02"], TrimPrefix(attributes["missing"], "x"))
        - set(cache["03"], TrimPrefix(attributes["i"], "7"))
        - set(attributes, cache)
TrimSuffix:
  statements:
    - context: resource
      statements:
        - set(cache["00"], TrimSuffix("abb", "b"))
        - set(cache["01"], TrimSuffix(attributes["s"], "x"))
        - set(cache["02"], TrimSuffix(attributes["missing"], "x"))
        - set(cache["03"], TrimSuffix(attributes["i"], "7"))
        - set(attributes, cache)
ConvertCase:
  statements:
    - context: resource
      statements:
        - set(cache["00"], ConvertCase("aB", "lower"))
        - set(cache["01"], ConvertCase("aB", "upper"))
        - set(cache["02"], ConvertCase("aB", "snake"))
        - set(cache["03"], ConvertCase("a_b", "camel"))
        - set(cache["04"], ConvertCase("", "camel"))
        - set(cache["05"], ConvertCase(attributes["missing"], "lower"))
        - set(cache["06"], ConvertCase(attributes["i"], "lower"))
        - set(attributes, cache)
ToLowerCase:
  statements:
    - context: resource
      statements:
        - set(cache["00"], ToLowerCase("AÉİΣ"))
        - set(cache["01"], ToLowerCase(attributes["missing"]))
        - set(cache["02"], ToLowerCase(attributes["i"]))
        - set(attributes, cache)
ToUpperCase:
  statements:
    - context: resource
      statements:
        - set(cache["00"], ToUpperCase("aéß"))
        - set(cache["01"], ToUpperCase(attributes["missing"]))
        - set(cache["02"], ToUpperCase(attributes["i"]))
        - set(attributes, cache)
ToSnakeCase:
  statements:
    - context: resource
      statements:
        - set(cache["00"], ToSnakeCase("HTTPServerV2x"))
        - set(cache["01"], ToSnakeCase(" k8s.pod-name  X__y "))
        - set(cache["02"], ToSnakeCase("DCGM_FI_DEV"))
        - set(cache["03"], ToSnakeCase("aÉb/Cd:1A"))
        - set(cache["04"], ToSnakeCase("aBC"))
        - set(cache["05"], ToSnakeCase(attributes["missing"]))
        - set(cache["06"], ToSnakeCase(attributes["i"]))
        - set(attributes, cache)
ToCamelCase:
  statements:
    - context: resource
      statements:
        - set(cache["00"], ToCamelCase("HTTPServerV2x"))
        - set(cache["01"], ToCamelCase(" k8s.pod-name  X__y "))
        - set(cache["02"], ToCamelCase("DCGM_FI_DEV"))
        - set(cache["03"], ToCamelCase("aéb/cd:1a"))
        - set(cache["04"], ToCamelCase("ID"))
        - set(cache["05"], ToCamelCase(attributes["missing"]))
        - set(cache["06"], ToCamelCase(attributes["i"]))
        - set(attributes, cache)
Len:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Len(attributes["s"]))
        - set(cache["01"], Len(attributes["code"]))
        - set(cache["02"], Len(attributes["i"]))
        - set(cache["03"], Len(attributes["f"]))
        - set(cache["04"], Len(attributes["t"]))
        - set(cache["05"], Len(attributes["list"]))
        - set(cache["06"], Len(attributes["map"]))
        - set(cache["07"], Len(attributes["b"]))
        - set(cache["08"], Len(attributes["missing"]))
        - set(cache["09"], Len("é"))
        - set(attributes, cache)
Index:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Index("éab", "b"))
        - set(cache["01"], Index(attributes["s"], "x"))
        - set(cache["02"], Index(attributes["s"], ""))
        - set(cache["03"], Index(attributes["list"], "two"))
        - set(cache["04"], Index(attributes["list"], 1.0))
        - set(cache["05"], Index(attributes["list"], [3]))
        - set(cache["06"], Index([1, nil], nil))
        - set(cache["07"], Index(attributes["s"], 1))
        - set(cache["08"], Index(attributes["missing"], "a"))
        - set(cache["09"], Index(attributes["map"], "k"))
        - set(cache["10"], Index(Split("a,b", ","), "b"))
        - set(attributes, cache)
ContainsValue:
  statements:
    - context: resource
      statements:
        - set(cache["00"], ContainsValue(attributes["list"], "two"))
        - set(cache["01"], ContainsValue(attributes["list"], 1.0))
        - set(cache["02"], ContainsValue(attributes["list"], true))
        - set(cache["03"], ContainsValue(attributes["list"], [3]))
        - set(cache["04"], ContainsValue([nil], nil))
        - set(cache["05"], ContainsValue(attributes["s"], "a"))
        - set(cache["06"], ContainsValue(attributes["missing"], "a"))
        - set(attributes, cache)
Coalesce:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Coalesce([attributes["missing"], attributes["e"], "", 1]))
        - set(cache["01"], Coalesce([nil]))
        - set(cache["02"], Coalesce([attributes["s"], 1 / 0]))
        - set(cache["03"], Coalesce([nil, 1 / 0]))
        - set(attributes, cache)
Keys:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Keys(attributes["map"]))
        - set(cache["01"], Keys({}))
        - set(cache["02"], Keys(attributes["list"]))
        - set(cache["03"], Keys(attributes["missing"]))
        - set(attributes, cache)
Values:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Values(attributes["map"]))
        - set(cache["01"], Values({}))
        - set(cache["02"], Values(attributes["list"]))
        - set(cache["03"], Values(attributes["missing"]))
        - set(attributes, cache)
Sort:
  we_differ: a list that holds lists or bytes is sorted too
  statements:
    - context: resource
      statements:
        - set(cache["00"], Sort([3, 1.5, 2]))
        - set(cache["01"], Sort(attributes["words"], "desc"))
        - set(cache["02"], Sort([10, "9", true, 2.5]))
        - set(cache["03"], Sort([true, false]))
        - set(cache["04"], Sort([2, true, 0.5, false]))
        - set(cache["05"], Sort([]))
        - set(cache["06"], Sort(["b", 0x01, "a"]))
        - set(cache["07"], Sort(["b", [1], "a"]))
        - set(cache["08"], Sort(attributes["list"]))
        - set(cache["09"], Sort([2, nil, 1]))
        - set(cache["10"], Sort(attributes["s"]))
        - set(cache["11"], Sort(attributes["missing"]))
        - set(cache["12"], Sort(Split("b,a", ",")))
        - set(attributes, cache)
SliceToMap:
  statements:
    - context: resource
      statements:
        - set(cache["00"], SliceToMap(attributes["words"]))
        - set(cache["01"], SliceToMap(ParseJSON("[{\"n\":\"a\",\"v\":{\"w\":1}}]"), ["n"]))
        - set(cache["02"], SliceToMap(ParseJSON("[{\"n\":\"a\",\"v\":{\"w\":1}}]"), ["n"], ["v", "w"]))
        - set(cache["03"], SliceToMap(ParseJSON("[{\"n\":\"a\",\"v\":{\"w\":1}}]"), value_path = ["v"]))
        - set(cache["04"], SliceToMap(ParseJSON("[{\"n\":\"a\",\"v\":{\"w\":1}}]"), ["v"]))
        - set(cache["05"], SliceToMap(ParseJSON("[{\"n\":\"a\",\"v\":{\"w\":1}}]"), ["x"]))
        - set(cache["06"], SliceToMap(ParseJSON("[{\"n\":\"a\",\"v\":{\"w\":1}}]"), ["n"], ["x"]))
        - set(cache["07"], SliceToMap(attributes["words"], ["n"]))
        - set(cache["08"], SliceToMap(attributes["s"]))
        - set(cache["09"], SliceToMap(attributes["missing"]))
        - set(attributes, cache)
ExtractPatterns:
  statements:
    - context: resource
      statements:
        - set(cache["00"], ExtractPatterns(attributes["s"], "(?P<x>a)(b)(?P<y>z)?"))
        - set(cache["01"], ExtractPatterns(attributes["s"], "(?P<x>z)"))
        - set(cache["02"], ExtractPatterns(attributes["s"], attributes["s"]))
        - set(cache["03"], ExtractPatterns(attributes["missing"], "(?P<x>a)"))
        - set(cache["04"], ExtractPatterns(attributes["i"], "(?P<x>7)"))
        - set(attributes, cache)
ParseJSON:
  statements:
    - context: resource
      statements:
        - 'set(cache["00"], ParseJSON("{\"a\": [1, null, true], \"b\": {\"c\": \"\\ud800\"}}"))'
        - set(cache["01"], ParseJSON("[1e2]"))
        - set(cache["02"], ParseJSON("1"))
        - set(cache["03"], ParseJSON("null"))
        - set(cache["04"], ParseJSON("[NaN]"))
        - set(cache["05"], ParseJSON("[1e999]"))
        - set(cache["06"], ParseJSON("{"))
        - set(cache["07"], ParseJSON("{}")["k"])
        - 'set(cache["08"], ParseJSON("{\"k\": 1}")["k"])'
        - set(cache["09"], ParseJSON(attributes["missing"]))
        - set(cache["10"], ParseJSON(attributes["i"]))
        - set(attributes, cache)
ParseKeyValue:
  statements:
    - context: resource
      statements:
        - set(cache["00"], ParseKeyValue("a=1  b=\"x y\" c='p=q' d= a=2"))
        - 'set(cache["01"], ParseKeyValue("a : 1 | b:2", ":", "|"))'
        - set(cache["02"], ParseKeyValue("a=\"x"))
        - set(cache["03"], ParseKeyValue("a=\"x\\\"y\""))
        - set(cache["04"], ParseKeyValue("a"))
        - set(cache["05"], ParseKeyValue("=1"))
        - set(cache["06"], ParseKeyValue(""))
        - set(cache["07"], ParseKeyValue(" "))
        - set(cache["08"], ParseKeyValue(attributes["missing"]))
        - set(cache["09"], ParseKeyValue(attributes["i"]))
        - set(attributes, cache)
ToKeyValueString:
  statements:
    - context: resource
      statements:
        - set(cache["00"], ToKeyValueString(attributes, sort_output = true))
        - set(cache["01"], ToKeyValueString(attributes["map"], ":", "|"))
        - 'set(cache["02"], ToKeyValueString({"a b": "x=\"y\""}))'
        - set(cache["03"], ToKeyValueString({}))
        - set(cache["04"], ToKeyValueString(attributes["missing"]))
        - set(cache["05"], ToKeyValueString(attributes["s"]))
        - set(attributes, cache)
ParseCSV:
  statements:
    - context: resource
      statements:
        - set(cache["00"], ParseCSV("1,\"x,\"\"y\"", "a,b"))
        - set(cache["01"], ParseCSV("1;2", "a|b", ";", "|"))
        - set(cache["02"], ParseCSV("1;2", "a;b", ";"))
        - set(cache["03"], ParseCSV("1", "a,b"))
        - set(cache["04"], ParseCSV("x\"y,2", "a,b"))
        - set(cache["05"], ParseCSV("x\"y,\"2\"z", "a,b", mode = "lazyQuotes"))
        - set(cache["06"], ParseCSV("\"x,y\"", "a,b", mode = "ignoreQuotes"))
        - set(cache["07"], ParseCSV("1,2\n3,4", "a,b"))
        - set(cache["08"], ParseCSV("1,x\ny,3", "a,b,c"))
        - set(cache["09"], ParseCSV("", "a"))
        - set(cache["10"], ParseCSV(attributes["missing"], "a"))
        - set(cache["11"], ParseCSV(attributes["i"], "a"))
        - set(attributes, cache)
Base64Encode:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Base64Encode("??>a"))
        - set(cache["01"], Base64Encode("??>a", "base64-raw"))
        - set(cache["02"], Base64Encode("??>a", "base64-url"))
        - set(cache["03"], Base64Encode("??>a", "base64-raw-url"))
        - set(cache["04"], Base64Encode("a", attributes["s"]))
        - set(cache["05"], Base64Encode(attributes["missing"]))
        - set(cache["06"], Base64Encode(attributes["b"]))
        - set(attributes, cache)
Decode:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Decode("Pz8+YQ==", "base64"))
        - set(cache["01"], Decode("Pz8+YQ", "base64"))
        - set(cache["02"], Decode("Pz8+\nYQ", "base64-raw"))
        - set(cache["03"], Decode("Pz8-YQ==", "base64-url"))
        - set(cache["04"], Decode("Pz8-YQ", "base64-raw-url"))
        - set(cache["05"], Decode("Pz8+YQ", "base64-raw-url"))
        - set(cache["06"], Decode(0xe980, "windows-1252"))
        - set(cache["07"], Decode(0xe9, "ISO-8859-1"))
        - set(cache["08"], Decode(0x6100, "utf-16"))
        - set(cache["09"], Decode(0x61ff, "utf-8"))
        - set(cache["10"], Decode(0x61c3a9, "us-ascii"))
        - set(cache["11"], Decode(attributes["b"], attributes["s"]))
        - set(cache["12"], Decode(attributes["missing"], "base64"))
        - set(cache["13"], Decode(attributes["i"], "base64"))
        - set(attributes, cache)
MD5:
  statements:
    - context: resource
      statements:
        - set(cache["00"], MD5(""))
        - set(cache["01"], MD5("é and a text of some thirty bytes or so"))
        - set(cache["02"], MD5(attributes["s"]))
        - set(cache["03"], MD5(attributes["missing"]))
        - set(cache["04"], MD5(attributes["i"]))
        - set(attributes, cache)
SHA1:
  statements:
    - context: resource
      statements:
        - set(cache["00"], SHA1(""))
        - set(cache["01"], SHA1("é and a text of some thirty bytes or so"))
        - set(cache["02"], SHA1(attributes["s"]))
        - set(cache["03"], SHA1(attributes["missing"]))
        - set(cache["04"], SHA1(attributes["i"]))
        - set(attributes, cache)
SHA256:
  statements:
    - context: resource
      statements:
        - set(cache["00"], SHA256(""))
        - set(cache["01"], SHA256("é and a text of some thirty bytes or so"))
        - set(cache["02"], SHA256(attributes["s"]))
        - set(cache["03"], SHA256(attributes["missing"]))
        - set(cache["04"], SHA256(attributes["i"]))
        - set(attributes, cache)
SHA512:
  statements:
    - context: resource
      statements:
        - set(cache["00"], SHA512(""))
        - set(cache["01"], SHA512("é and a text of some thirty bytes or so"))
        - set(cache["02"], SHA512(attributes["s"]))
        - set(cache["03"], SHA512(attributes["missing"]))
        - set(cache["04"], SHA512(attributes["i"]))
        - set(attributes, cache)
FNV:
  statements:
    - context: resource
      statements:
        - set(cache["00"], FNV(""))
        - set(cache["01"], FNV("é and a text of some thirty bytes or so"))
        - set(cache["02"], FNV(attributes["s"]))
        - set(cache["03"], FNV(attributes["missing"]))
        - set(cache["04"], FNV(attributes["i"]))
        - set(attributes, cache)
Murmur3Hash:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Murmur3Hash(""))
        - set(cache["01"], Murmur3Hash("é and a text of some thirty bytes or so"))
        - set(cache["02"], Murmur3Hash(attributes["s"]))
        - set(cache["03"], Murmur3Hash(attributes["missing"]))
        - set(cache["04"], Murmur3Hash(attributes["i"]))
        - set(attributes, cache)
Murmur3Hash128:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Murmur3Hash128(""))
        - set(cache["01"], Murmur3Hash128("é and a text of some thirty bytes or so"))
        - set(cache["02"], Murmur3Hash128(attributes["s"]))
        - set(cache["03"], Murmur3Hash128(attributes["missing"]))
        - set(cache["04"], Murmur3Hash128(attributes["i"]))
        - set(attributes, cache)
XXH3:
  statements:
    - context: resource
      statements:
        - set(cache["00"], XXH3(""))
        - set(cache["01"], XXH3("é and a text of some thirty bytes or so"))
        - set(cache["02"], XXH3(attributes["s"]))
        - set(cache["03"], XXH3(attributes["missing"]))
        - set(cache["04"], XXH3(attributes["i"]))
        - set(attributes, cache)
XXH128:
  statements:
    - context: resource
      statements:
        - set(cache["00"], XXH128(""))
        - set(cache["01"], XXH128("é and a text of some thirty bytes or so"))
        - set(cache["02"], XXH128(attributes["s"]))
        - set(cache["03"], XXH128(attributes["missing"]))
        - set(cache["04"], XXH128(attributes["i"]))
        - set(attributes, cache)
UnixSeconds:
  statements:
    - context: resource
      statements:
        - set(cache["00"], UnixSeconds(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], UnixSeconds(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], UnixSeconds(attributes["missing"]))
        - set(cache["03"], UnixSeconds(attributes["i"]))
        - set(attributes, cache)
UnixMilli:
  statements:
    - context: resource
      statements:
        - set(cache["00"], UnixMilli(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], UnixMilli(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], UnixMilli(attributes["missing"]))
        - set(cache["03"], UnixMilli(attributes["i"]))
        - set(attributes, cache)
UnixMicro:
  statements:
    - context: resource
      statements:
        - set(cache["00"], UnixMicro(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], UnixMicro(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], UnixMicro(attributes["missing"]))
        - set(cache["03"], UnixMicro(attributes["i"]))
        - set(attributes, cache)
UnixNano:
  statements:
    - context: resource
      statements:
        - set(cache["00"], UnixNano(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], UnixNano(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], UnixNano(attributes["missing"]))
        - set(cache["03"], UnixNano(attributes["i"]))
        - set(attributes, cache)
Year:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Year(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], Year(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], Year(attributes["missing"]))
        - set(cache["03"], Year(attributes["i"]))
        - set(attributes, cache)
Month:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Month(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], Month(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], Month(attributes["missing"]))
        - set(cache["03"], Month(attributes["i"]))
        - set(attributes, cache)
Day:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Day(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], Day(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], Day(attributes["missing"]))
        - set(cache["03"], Day(attributes["i"]))
        - set(attributes, cache)
Hour:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Hour(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], Hour(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], Hour(attributes["missing"]))
        - set(cache["03"], Hour(attributes["i"]))
        - set(attributes, cache)
Minute:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Minute(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], Minute(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], Minute(attributes["missing"]))
        - set(cache["03"], Minute(attributes["i"]))
        - set(attributes, cache)
Second:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Second(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], Second(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], Second(attributes["missing"]))
        - set(cache["03"], Second(attributes["i"]))
        - set(attributes, cache)
Nanosecond:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Nanosecond(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], Nanosecond(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], Nanosecond(attributes["missing"]))
        - set(cache["03"], Nanosecond(attributes["i"]))
        - set(attributes, cache)
Weekday:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Weekday(Time("2026-01-04T03:04:05.678+0900", "%Y-%m-%dT%H:%M:%S.%L%z")))
        - set(cache["01"], Weekday(Time("1969-12-31 23:59:59.5", "%F %T", "UTC")))
        - set(cache["02"], Weekday(attributes["missing"]))
        - set(cache["03"], Weekday(attributes["i"]))
        - set(attributes, cache)
Hours:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Hours(Duration("1h30m0.1s")))
        - set(cache["01"], Hours(Duration("-1500ns")))
        - set(cache["02"], Hours(attributes["missing"]))
        - set(cache["03"], Hours(attributes["i"]))
        - set(attributes, cache)
Minutes:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Minutes(Duration("1h30m0.1s")))
        - set(cache["01"], Minutes(Duration("-1500ns")))
        - set(cache["02"], Minutes(attributes["missing"]))
        - set(cache["03"], Minutes(attributes["i"]))
        - set(attributes, cache)
Seconds:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Seconds(Duration("1h30m0.1s")))
        - set(cache["01"], Seconds(Duration("-1500ns")))
        - set(cache["02"], Seconds(attributes["missing"]))
        - set(cache["03"], Seconds(attributes["i"]))
        - set(attributes, cache)
Milliseconds:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Milliseconds(Duration("1h30m0.1s")))
        - set(cache["01"], Milliseconds(Duration("-1500ns")))
        - set(cache["02"], Milliseconds(attributes["missing"]))
        - set(cache["03"], Milliseconds(attributes["i"]))
        - set(attributes, cache)
Microseconds:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Microseconds(Duration("1h30m0.1s")))
        - set(cache["01"], Microseconds(Duration("-1500ns")))
        - set(cache["02"], Microseconds(attributes["missing"]))
        - set(cache["03"], Microseconds(attributes["i"]))
        - set(attributes, cache)
Nanoseconds:
  statements:
    - context: resource
      statements:
        - set(cache["00"], Nanoseconds(Duration("1h30m0.1s")))
        - set(cache["01"], Nanoseconds(Duration("-1500ns")))
        - set(cache["02"], Nanoseconds(attributes["missing"]))
        - set(cache["03"], Nanoseconds(attributes["i"]))
        - set(attributes, cache)
SpanID:
  we_differ: a failed set makes no key
  statements:
    - context: resource
      statements:
        - set(cache["00"], SpanID(0x0102030405060708))
        - set(cache["01"], String(SpanID("0102030405060708")))
        - set(cache["02"], true) where SpanID("0102030405060708") == SpanID(0x0102030405060708)
        - set(cache["03"], SpanID(attributes["b"]))
        - set(cache["04"], SpanID(attributes["missing"]))
        - set(cache["05"], Concat([SpanID(0x0102030405060708)], ""))
        - set(attributes, cache)
TraceID:
  statements:
    - context: resource
      statements:
        - set(cache["00"], String(TraceID(0x01020304050607080102030405060708)))
        - set(cache["01"], TraceID(attributes["s"]))
        - set(cache["02"], TraceID(attributes["i"]))
        - set(attributes, cache)
ProfileID:
  statements:
    - context: resource
      statements:
        - set(cache["00"], String(ProfileID(0x01020304050607080102030405060708)))
        - set(cache["01"], ProfileID(attributes["s"]))
        - set(cache["02"], String(ProfileID(0x00000000000000000000000000000000)))
        - set(cache["03"], ProfileID(attributes["i"]))
        - set(attributes, cache)
UUID:
  statements:
    - context: resource
      statements:
        - set(cache["00"], IsMatch(UUID(), "^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab]"))
        - set(cache["01"], true) where UUID() == UUID()
        - set(attributes, cache)
UUIDv7:
  statements:
    - context: resource
      statements:
        - set(cache["00"], IsMatch(UUIDv7(), "^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab]"))
        - set(cache["01"], true) where UUIDv7() == UUIDv7()
        - set(attributes, cache)
Now:
  statements:
    - context: resource
      statements:
        - set(cache["00"], true) where Now() > Unix(1700000000)
        - set(attributes, cache)
Unix:
  we_differ: a failed set makes no key
  statements:
    - context: resource
      statements:
        - set(cache["00"], UnixNano(Unix(1, 2)))
        - set(cache["01"], UnixNano(Unix(1, -2)))
        - set(cache["02"], UnixSeconds(Unix(99999999999999)))
        - set(cache["03"], UnixNano(Unix(99999999999999)))
        - set(cache["04"], Year(Unix(99999999999999)))
        - set(cache["05"], Unix(1))
        - set(cache["06"], Unix(attributes["missing"]))
        - set(cache["07"], Unix(attributes["f"]))
        - set(attributes, cache)
Duration:
  we_differ: a failed set makes no key
  statements:
    - context: resource
      statements:
        - set(cache["00"], Nanoseconds(Duration("1.5µs")))
        - set(cache["01"], Duration(attributes["s"]))
        - set(cache["02"], Duration(attributes["missing"]))
        - set(cache["03"], Duration(attributes["i"]))
        - set(cache["04"], Duration("1s"))
        - set(attributes, cache)
TruncateTime:
  statements:
    - context: resource
      statements:
        - set(cache["00"], UnixSeconds(TruncateTime(Unix(1767323045), Duration("1h"))))
        - set(cache["01"], UnixSeconds(TruncateTime(Unix(1767323045), Duration("168h"))))
        - set(cache["02"], UnixSeconds(TruncateTime(Unix(5), Duration("-2s"))))
        - set(cache["03"], TruncateTime(attributes["missing"], Duration("1s")))
        - set(cache["04"], TruncateTime(Unix(1), attributes["i"]))
        - set(attributes, cache)
Time:
  statements:
    - context: resource
      statements:
        - set(cache["00"], UnixNano(Time("2026-07-02 03:04:05", "%Y-%m-%d %H:%M:%S", "America/New_York")))
        - set(cache["01"], UnixNano(Time("02/jan/26 3:04 PM", "%d/%b/%y %l:%M %p", "UTC")))
        - set(cache["02"], UnixNano(Time("2026-01-02T03:04:05.123456789Z", "%Y-%m-%dT%H:%M:%S.%sZ", "UTC")))
        - set(cache["03"], UnixNano(Time("Friday January  2 2026 +05:30", "%A %B %e %Y %j")))
        - set(cache["04"], UnixNano(Time("2026-01-02T03:04:05Z", "%Y-%m-%dT%H:%M:%S%z")))
        - set(cache["05"], UnixNano(Time("2026-01-02 UTC", "%F %Z")))
        - set(cache["06"], UnixNano(Time("2026-01-02 EST", "%F %Z", "America/New_York")))
        - set(cache["07"], UnixNano(Time("2026-1-2", "%F", "UTC")))
        - set(cache["08"], UnixNano(Time("2026-1-2", "%Y-%q-%g", "UTC")))
        - set(cache["09"], true) where Year(Time("03:04", "%R", "UTC")) > 2000
        - set(cache["10"], UnixNano(Time("2026-01-02 03:04:05", "%F %T.%L", "UTC")))
        - set(cache["11"], UnixNano(Time("2026-01-02 +05:30", "%F %z")))
        - set(cache["12"], UnixNano(Time("2026-01-02 PST", "%F %Z", "UTC")))
        - set(cache["13"], UnixNano(Time("20260102 3:4:5", "%Y%m%d %T", "UTC")))
        - set(cache["14"], UnixNano(Time("2026-07-02 CET", "%F %Z", "UTC")))
        - set(cache["15"], UnixNano(Time("2026-07-02 EDT", "%F %Z", "America/New_York")))
        - set(cache["16"], Time("2026-02-30", "%F"))
        - set(cache["17"], Time("", "%F"))
        - set(cache["18"], Time(attributes["missing"], "%F"))
        - set(cache["19"], Time(attributes["i"], "%F"))
        - set(cache["20"], Hour(Time("2026-01-02 03 +0900", "%F %H %z") + Duration("1h")))
        - set(cache["21"], String(Time("2026-01-02 +0900", "%F %z")))
        - set(attributes, cache)
FormatTime:
  we_differ: the month is padded with a space
  statements:
    - context: resource
      statements:
        - set(cache["00"], FormatTime(Time("2026-01-02T15:04:05.012345678+0530", "%Y-%m-%dT%H:%M:%S.%s%z"), "%Y|%y|%m|%o|%q|%b|%h|%B|%d|%e|%g|%a|%A|%H|%l|%I|%p|%P|%M|%S.%L|%S.%f|%S.%s|%Z|%z|%w|%i|%j|%k|%D|%x|%F|%T|%X|%r|%R|%n|%t|%%|%c"))
        - set(cache["01"], FormatTime(Time("2026-11-12", "%F", "UTC"), "%o|%e|%I|%S.%L|%S.%f|%S.%s|%Z|%z|%w|%i|%j|%k"))
        - set(cache["02"], FormatTime(Time("2026-07-02", "%F", "Europe/Paris"), "%Z %z"))
        - set(cache["03"], FormatTime(attributes["missing"], "%F"))
        - set(cache["04"], FormatTime(attributes["i"], "%F"))
        - set(attributes, cache)
append_nothing: {statements: [{context: resource, statements: ['append(attributes["s"])']}]}
flatten_depth_zero: {statements: [{context: resource, statements: ['flatten(attributes, depth = 0)']}]}
limit_negative: {statements: [{context: resource, statements: ['limit(attributes, -1, [])']}]}
limit_below_priority_keys: {statements: [{context: resource, statements: ['limit(attributes, 1, ["a", "b"])']}]}
limit_computed: {statements: [{context: resource, statements: ['limit(attributes, attributes["i"], [])']}]}
merge_strategy: {statements: [{context: resource, statements: ['merge_maps(attributes, attributes["map"], "replace")']}]}
replace_mode: {statements: [{context: resource, statements: ['replace_all_patterns(attributes, "both", "a", "b")']}]}
format_in_place_of_function: {statements: [{context: resource, statements: ['replace_pattern(attributes["s"], "a", "b", "%s")']}]}
unknown_converter_name: {statements: [{context: resource, statements: ['replace_pattern(attributes["s"], "a", "b", Nope)']}]}
converter_name_as_value: {statements: [{context: resource, statements: ['set(attributes["s"], SHA256)']}]}
bad_glob: {statements: [{context: resource, statements: ['replace_match(attributes["s"], "[a", "b")']}]}
truncate_negative: {statements: [{context: resource, statements: ['truncate_all(attributes, -1)']}]}
truncate_long_marker: {statements: [{context: resource, statements: ['truncate_all(attributes, 1, true, "...")']}]}
unknown_case: {statements: [{context: resource, statements: ['set(attributes["s"], ConvertCase(attributes["s"], "kebab"))']}]}
sort_order: {statements: [{context: resource, statements: ['set(attributes["s"], Sort(attributes["list"], "up"))']}]}
no_named_group: {statements: [{context: resource, statements: ['set(attributes["s"], ExtractPatterns(attributes["s"], "(a)"))']}]}
coalesce_nothing: {statements: [{context: resource, statements: ['set(attributes["s"], Coalesce([]))']}]}
same_delimiters: {statements: [{context: resource, statements: ['set(attributes["s"], ParseKeyValue(attributes["s"], "=", "="))']}]}
empty_delimiter: {statements: [{context: resource, statements: ['set(attributes["s"], ToKeyValueString(attributes["map"], ""))']}]}
csv_mode: {statements: [{context: resource, statements: ['set(attributes["s"], ParseCSV(attributes["s"], "a", mode = "loose"))']}]}
csv_long_delimiter: {statements: [{context: resource, statements: ['set(attributes["s"], ParseCSV(attributes["s"], "a", ",,"))']}]}
unknown_encoding: {statements: [{context: resource, statements: ['set(attributes["s"], Decode(attributes["s"], "nope"))']}]}
unknown_base64_variant: {statements: [{context: resource, statements: ['set(attributes["s"], Base64Encode(attributes["s"], "nope"))']}]}
bad_network: {statements: [{context: resource, statements: ['set(attributes["s"], IsInCIDR(attributes["s"], ["10.0.0.1"]))']}]}
day_as_duration: {statements: [{context: resource, statements: ['set(attributes["s"], Duration("1d"))']}]}
short_id: {statements: [{context: resource, statements: ['set(attributes["s"], SpanID(0x01))']}]}
unknown_location: {statements: [{context: resource, statements: ['set(attributes["s"], Time(attributes["s"], "%F", "Mars/Base"))']}]}
unknown_time_code: {statements: [{context: resource, statements: ['set(attributes["s"], Time(attributes["s"], "%Q"))']}]}
digit_in_time_format: {statements: [{context: resource, statements: ['set(attributes["s"], FormatTime(Now(), "%Y 1"))']}]}
empty_time_format: {statements: [{context: resource, statements: ['set(attributes["s"], Time(attributes["s"], ""))']}]}
substring_negative: {statements: [{context: resource, statements: ['set(attributes["s"], Substring(attributes["s"], -1, 1))']}]}
int_of_literal_list: {statements: [{context: resource, statements: ['set(attributes["s"], Int([1]))']}]}
double_of_literal_text: {statements: [{context: resource, statements: ['set(attributes["s"], Double("abc"))']}]}
base64_decode: {statements: [{context: resource, statements: ['set(attributes["s"], Base64Decode(attributes["s"]))']}]}
append_computed_values: {statements: [{context: resource, statements: ['append(attributes["s"], values = attributes["words"])']}]}
coalesce_computed_list: {statements: [{context: resource, statements: ['set(attributes["s"], Coalesce(attributes["list"]))']}]}
bool_of_literal_text: {statements: [{context: resource, statements: ['set(attributes["s"], Bool("yes"))']}]}
int_of_literal_text: {statements: [{context: resource, statements: ['set(attributes["s"], Int("2.0"))']}]}
fraction_without_dot: {statements: [{context: resource, statements: ['set(attributes["s"], FormatTime(Now(), "%S %L"))']}]}
converter_with_more_parameters: {statements: [{context: resource, statements: ['replace_pattern(attributes["s"], "b", "x", Substring)']}]}
converter_with_optional_parameters: {statements: [{context: resource, statements: ['replace_pattern(attributes["s"], "b", " x ", Trim)']}]}
csv_empty_header: {statements: [{context: resource, statements: ['set(attributes["s"], ParseCSV(attributes["s"], ""))']}]}
format_computed_list: {statements: [{context: resource, statements: ['set(attributes["s"], Format("%v", attributes["list"]))']}]}
wrong_literal_beside_a_path: {statements: [{context: resource, statements: ['keep_keys(attributes, [attributes["s"], -2.5])']}]}
type_test_of_a_wrong_literal: {statements: [{context: resource, statements: ['set(attributes["s"], IsInt("pod"))']}]}
list_test_of_a_wrong_literal: {statements: [{context: resource, statements: ['set(attributes["s"], IsList("pod"))']}]}
contains_in_literal_text: {statements: [{context: resource, statements: ['set(attributes["s"], ContainsValue("pod", attributes["s"]))']}]}
csv_long_header_delimiter: {statements: [{context: resource, statements: ['set(attributes["s"], ParseCSV(attributes["s"], "a", header_delimiter = "||"))']}]}
glob_with_two_ranges: {statements: [{context: resource, statements: ['replace_match(attributes["s"], "[a-z0-9]", "b")']}]}
converter_for_any_value:
  statements: ['replace_pattern(resource.attributes["s"], "b", "x", Hex)']
  we_differ: "the Collector fails the batch when `function` takes more than strings; we call it"
split_equals_a_list:
  statements: ['set(resource.attributes["n"], 1) where Split("a,b", ",") == ["a", "b"]']
  we_differ: "in the Collector the result of Split equals no list; here it is a list like any other"
append_a_stored_list:
  statements: ['append(resource.attributes["s"], resource.attributes["words"])']
  we_differ: "the Collector appends a list only if it is written out; we append any list"
cut_inside_a_character:
  statements: ['set(resource.attributes["n"], Hex(Substring("é", 0, 1)))']
time_over_a_value: {statements: ['set(resource.attributes["s"], Unix(1))', 'set(resource.attributes["i"], Duration("1s"))', 'set(resource.attributes["f"], [Unix(1)])'], we_differ: a list that holds a time is not stored}
time_into_an_attribute: {error_mode: propagate, statements: ['set(resource.attributes["n"], Unix(1))']}
bucket_counts_as_a_list:
  otlp: [[{scopeMetrics: [{metrics: [{name: h, histogram: {aggregationTemporality: 2, dataPoints: [{count: 3, bucketCounts: [2, 1], explicitBounds: [1.5]}]}}]}]}]]
  statements:
    - set(resource.attributes["kept"], 1)
    - set(resource.attributes["kept"], datapoint.bucket_counts)
    - set(resource.attributes["kept_too"], 1)
    - set(resource.attributes["kept_too"], datapoint.exemplars)
    - set(resource.attributes["concat"], Concat(datapoint.bucket_counts, "-"))
    - set(resource.attributes["len"], Len(datapoint.bucket_counts))
    - set(resource.attributes["is_list"], IsList(datapoint.bucket_counts))
    - set(resource.attributes["string"], String(datapoint.bucket_counts))
    - set(resource.attributes["contains"], ContainsValue(datapoint.explicit_bounds, 1.5))
length_of_points: {statements: ['set(metric.description, String(Len(metric.data_points)))']}
