"""Python's `re` takes short text for simple patterns. RE2 alone is the oracle."""

import random

import pytest

from pipeline.errors import SettingError
from pipeline.gocompat.regex import Regex
from pipeline.gocompat.short_text_regex import translate

ESCAPES = [r"\d", r"\s", r"\S", r"\w", r"\W", r"\.", r"\n", r"\-", r"\/", r"\pL", r"\x61", r"\Qa.\E"]
CLASSES = ["[a-b]", "[^a]", "[^-]", r"[\d-]", r"[\s/]", r"[a\]]", "[]a]", "[[:alpha:]]", "[a&&b]", r"[^\s\S]"]
ATOMS = [*"aaabbbK-/ ..0é#", *ESCAPES, *CLASSES, "a{,2}", "a{01}"]
EDGES = ["^", "$", r"\b", r"\B", r"\A", r"\z", "(?i)", ""]
REPEATS = ["", "", "", "", "*", "+", "+", "?", "*?", "+?", "??", "{2}", "{0}", "{1,2}", "{0,2}?", "{2,}"]
GROUPS = ["(", "(", "(", "(?:", "(?i:", "(?s:", "(?P<name>", "(?m:", "(?U:"]


def random_pattern(rng, depth=0):
    def part():
        if (choice := rng.random()) < 0.12:
            return rng.choice(EDGES)
        if choice < 0.35 and depth < 2:
            return f"{rng.choice(GROUPS)}{random_pattern(rng, depth + 1)}){rng.choice(['', '', '', '?', '??', '+'])}"
        return rng.choice(ATOMS) + rng.choice(REPEATS)

    return "|".join("".join(part() for _ in range(rng.randrange(4))) for _ in range(rng.choice([1, 1, 1, 2])))


@pytest.mark.parametrize("seed", range(3))
def test_a_translated_pattern_gives_what_re2_does(seed):
    rng, translated = random.Random(seed), 0
    for _ in range(400):
        pattern = rng.choice(["", "", "", "(?i)", "(?s)"]) + random_pattern(rng)
        try:
            quick, plain = Regex(pattern), Regex(pattern, only_re2=True)
        except SettingError:
            continue
        translated += translate(pattern) is not None
        for _ in range(12):
            letters = rng.choice(["ab", "aabbAkK-/ .01\n\v\x1c]", "abé\u212a\udcff"])
            text, literal = "".join(rng.choices(letters, k=rng.randrange(7))), rng.choice(["x", "", r"\1"])
            assert quick.search(text) == plain.search(text), (pattern, text)
            assert quick.replace_each(text, repr) == plain.replace_each(text, repr), (pattern, text)
            assert quick.replace_literally(text, literal) == plain.replace_literally(text, literal), (pattern, text)
    assert translated > 100


@pytest.mark.parametrize(
    ("pattern", "max_length"),
    [
        ("/[0-9]+", 256),
        (r"^(\S+) (\S+) (\d+)$", 512),
        (".*a.*b", 16),
        ("a?" * 20 + "a" * 20, 0),
        ("(a|a)" * 20 + "b", 0),
        ("(a+)+b", 0),
        ("(a|aa)*b", 0),
        ("(a*){9}b", 0),
    ],
)
def test_the_more_a_pattern_may_backtrack_the_shorter_the_text_that_re_gets(pattern, max_length):
    translation = translate(pattern)

    assert (translation.max_length if translation else 0) == max_length
