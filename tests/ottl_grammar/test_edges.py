"""Where the Collector loses a value or gives a wrong one, and we do not."""

import math

import pytest

from pipeline import Filter, PipelineError, Transform, from_records, to_records

A = 'attributes["a"]'


def batch_of(*attribute_sets):
    return from_records([{"name": "m", "value": 1, "attributes": attributes} for attributes in attribute_sets])


def after(statement, error_mode="propagate", **attributes):
    [record] = to_records(Transform(statement, context="datapoint", error_mode=error_mode)(batch_of(attributes)))
    return record["attributes"]


@pytest.mark.parametrize(("gpu", "left"), [("0", 0), ("1", 0), ("2", 3)])
def test_an_attribute_is_looked_for_on_every_point(gpu, left):
    drop = Filter(f'HasAttrOnDatapoint("gpu", "{gpu}")', context="metric")

    assert len(drop(batch_of({}, {"gpu": "0"}, {"gpu": "1"}))) == left


def test_flatten_keeps_an_item_of_an_inner_list_apart_from_the_eleventh():
    flat = after("flatten(attributes)", x=[0, ["inner"], *range(2, 11)])

    assert (flat["x.1.0"], flat["x.10"], len(flat)) == ("inner", 10, 11)


def test_flatten_resolves_a_conflict_with_a_key_that_is_free():
    flat = after("flatten(attributes, resolve_conflicts = true)", **{"a.0": "taken", "a": [1, 2]})

    assert flat == {"a.0": "taken", "a": 1, "a.1": 2}


@pytest.mark.parametrize(
    "call",
    [
        f'replace_pattern({A}, "x", "y"',
        f'replace_match({A}, "x", "y"',
        'replace_all_patterns(attributes, "value", "x", "y"',
        'replace_all_matches(attributes, "x", "y"',
    ],
)
def test_a_format_needs_no_function(call):
    assert after(f'{call}, replacement_format = "<%s>")', a="x") == {"a": "<y>"}


@pytest.mark.parametrize(("mode", "replaced"), [("key", {"61": "a"}), ("value", {"a": "61"})])
def test_an_entry_whose_function_fails_stays_and_the_statement_fails(mode, replaced):
    statement = f'replace_all_patterns(attributes, "{mode}", ".+", "$0", Hex)'
    too_long = {"x" * 600_000: "x" * 600_000}

    assert after(statement, "silent", **too_long, a="a") == too_long | replaced
    with pytest.raises(PipelineError, match="the value would be larger than 1 MiB"):
        after(statement, **too_long)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([[2], [3], [1]], [[1], [2], [3]]),
        ([{"k": "b"}, {"k": "a"}], [{"k": "a"}, {"k": "b"}]),
        ([b"b", b"a"], [b"a", b"b"]),
    ],
)
def test_containers_are_sorted_as_text(given, expected):
    assert after(f"set({A}, Sort({A}))", a=given) == {"a": expected}


def test_nan_leaves_no_number_unsorted():
    first, *rest = after(f"set({A}, Sort({A}))", a=[3, math.nan, 1.5, 2])["a"]

    assert math.isnan(first)
    assert rest == [1.5, 2, 3]


@pytest.mark.parametrize(("day", "expected"), [("2026-01-02", " 1"), ("2026-11-02", "11")])
def test_a_month_is_padded_with_a_space(day, expected):
    assert after(f'set({A}, FormatTime(Time("{day}", "%F"), "%o"))') == {"a": expected}


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ('set(attributes["new"], time)', "cannot hold a time"),
        ('set(attributes["new"]["inner"][2], time)', "cannot hold a time"),
        ('set(attributes["new"]["inner"][-1], 1)', "index -1 is out of bounds"),
        (f"set({A}, [1, time])", "cannot hold a time"),
        (f"set({A}, Sort([time]))", "cannot hold a time"),
        ('merge_maps(attributes, {"a": 1, "b": Duration("1s")}, "upsert")', "cannot hold a duration"),
    ],
)
def test_a_failed_write_changes_nothing(statement, reason):
    assert after(statement, "silent", a="old") == {"a": "old"}
    with pytest.raises(PipelineError, match=reason):
        after(statement, a="old")


def test_a_map_is_copied_into_itself_as_it_was():
    assert after(f"set({A}, attributes)", a="old") == {"a": {"a": "old"}}
