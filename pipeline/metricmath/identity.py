"""The identity of a series' attributes."""

from collections.abc import Hashable

from pipeline.data.attributes import Attributes, freeze


def identity(attributes: Attributes) -> Hashable:
    """Returns a key that is equal for the same attributes in any order."""
    known: Hashable | None = attributes.memo.get(identity)
    if known is None:
        known = attributes.memoize(identity, frozenset((k, freeze(v)) for k, v in attributes.to_dict().items()))
    return known
