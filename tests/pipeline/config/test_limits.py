"""Configs that are small as written, but huge or deep once they are spelt out."""

import pytest

from pipeline.config.sources import resolve
from pipeline.errors import ConfigError
from tests.fuzz.limits import limited


def read(text):
    with limited():
        return resolve([f"yaml:{text}"])[0].plain()


def aliases_in_aliases(levels):
    return "a0: &a0 1\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(levels))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (aliases_in_aliases(2000), ":101: more than 100 levels"),
        ("? " + "a::" * 2000 + "a\n: 1", ":1: more than 100 levels"),
        ("a: ${env:DEEP}", "more than 100 levels"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a,' * 1000}]", ":2: more than 64 MiB of text with the aliases spelt out"),
        ("a: " + "".join(f"${{env:UNSET_{n}:-x}}" for n in range(1001)), "a: one value has more than 1000 references"),
        ("a: ${env:GROWS}", "a: this reference leads back to itself"),
        ("a: ${env:DOUBLES}", "a: the value comes to over 64 MiB; does a reference lead back to itself?"),
    ],
    ids=["aliases", "colons", "references", "text", "many references", "growing", "doubling"],
)
def test_a_config_over_a_limit_is_refused(text, cause, monkeypatch):
    monkeypatch.setenv("DEEP", "[" * 60 + "'${env:DEEP}'" + "]" * 60)
    monkeypatch.setenv("GROWS", "x" * 50_000 + "${env:GROWS}")
    monkeypatch.setenv("DOUBLES", "x" * 1000 + "${env:DOUBLES}" * 2)

    with pytest.raises(ConfigError) as refusal:
        read(text)

    assert cause in str(refusal.value)


def test_a_config_at_the_limit_of_depth_is_read():
    assert str(read(aliases_in_aliases(99))["a99"]) == "[" * 99 + "1" + "]" * 99
    assert str(read("a::" * 99 + "a: 1")) == "{'a': " * 100 + "1" + "}" * 100


def test_of_many_merged_maps_the_first_wins_and_of_many_nested_keys_the_last():
    numbers = range(10_000)
    parents = ", ".join(f"{{k{n}: {n}, shared: {n}}}" for n in numbers)
    expected = {f"k{n}": n for n in numbers}

    assert read(f"a: {{<<: [{parents}]}}") == {"a": expected | {"shared": 0}}
    assert read("a: {k0: old}\n" + "".join(f"a::k{n}: {n}\n" for n in numbers)) == {"a": expected}
