"""Whether two names are so alike that one was surely meant for the other.

Exporters have many true names that differ by a word, such as GPU_UTIL and ENC_UTIL, or by a letter,
such as RX and TX. So this module looks for specific kinds of mistake, and uses no edit distance.
"""

import re
from functools import lru_cache

HISTOGRAM_SUFFIXES = ("_bucket", "_sum", "_count")

# Metrics that vLLM has renamed. A suffix such as `_total` may follow.
_RENAMED = (
    ("gpu_cache_usage_perc", "kv_cache_usage_perc"),
    ("gpu_prefix_cache_queries", "prefix_cache_queries"),
    ("gpu_prefix_cache_hits", "prefix_cache_hits"),
    ("time_per_output_token_seconds", "inter_token_latency_seconds"),
    ("time_in_queue_requests", "request_queue_time_seconds"),
)
_SEPARATORS = re.compile(r"[_.:/\- ]+")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[_.:/\- ]+(?=\d)")
_SIBLINGS = re.compile(r"[rt]x|[cgtnx]pu|[sd]be")  # Also inside a word, as in pcieRxBytes.
_MIN_NAME_LENGTH = 5
_MIN_WORD_LENGTH = 4
_MIN_WORD_LENGTH_FOR_WRONG_LETTER = 6


@lru_cache(maxsize=1024)
def _words(name: str) -> list[str]:
    return _SEPARATORS.split(name.lower())


def is_respelling(one: str, other: str) -> bool:
    """Whether the names differ only in case and punctuation. A separator between digits counts: 1_5 is not 15."""
    return _bare(one) == _bare(other)


def _bare(name: str) -> str:
    return "".join(_words(_BETWEEN_DIGITS.sub(",", name)))


def names_in_other_releases(name: str) -> list[str]:
    """Return what other releases of vLLM call this metric."""
    prefix, rest = name[:5], name[5:]
    if prefix not in ("vllm:", "vllm_"):
        return []
    pairs = (pair for old, new in _RENAMED for pair in ((old, new), (new, old)))
    return [prefix + other + rest.removeprefix(own) for own, other in pairs if rest.startswith(own)]


def is_typo(one: str, other: str) -> bool:
    """Whether one letter inside a word is missing, wrong, or swapped with the next."""
    if abs(len(one) - len(other)) > 1 or min(len(one), len(other)) < _MIN_NAME_LENGTH:
        return False
    if len(_words(one)) != len(_words(other)):
        return False
    differing = [pair for pair in zip(_words(one), _words(other), strict=True) if pair[0] != pair[1]]
    if len(differing) != 1 or len({_SIBLINGS.sub("*", word) for word in differing[0]}) == 1:
        return False
    short, long = sorted(differing[0], key=len)
    same = next((place for place, letter in enumerate(short) if letter != long[place]), len(short))
    if not (same and (short + long).isalpha() and len(long) >= _MIN_WORD_LENGTH):
        return False
    if len(short) < len(long):
        return short[same:] == long[same + 1 :]
    if short[same + 1 :] == long[same + 1 :]:
        return len(long) >= _MIN_WORD_LENGTH_FOR_WRONG_LETTER
    return short[same : same + 2] == long[same : same + 2][::-1] and short[same + 2 :] == long[same + 2 :]
