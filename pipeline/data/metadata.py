"""Request metadata: the gRPC metadata or HTTP headers that a batch arrived with."""

from collections.abc import Iterable, Iterator, Mapping

# Starts the keys that hold an authenticator's attributes. No header name can start with a colon.
AUTH_PREFIX = ":auth:"


class Metadata(Mapping[str, tuple[str, ...]]):
    """An immutable, hashable map from a key to its values. Keys are case-insensitive, and are listed in lower case."""

    __slots__ = ("_hash", "_values")

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        """A key that occurs several times keeps all its values, in order."""
        values: dict[str, list[str]] = {}
        for key, value in pairs:
            values.setdefault(key.lower(), []).append(value)
        self._values = {key: tuple(found) for key, found in values.items()}
        self._hash = hash(frozenset(self._values.items()))

    def select(self, keys: Iterable[str]) -> "Metadata":
        """Returns the entries for these keys only."""
        if not self._values:
            return self
        wanted = dict.fromkeys(map(str.lower, keys))
        return Metadata((key, value) for key in wanted for value in self._values.get(key, ()))

    def __getitem__(self, key: str) -> tuple[str, ...]:
        return self._values[key.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return self._values == other._values if isinstance(other, Metadata) else super().__eq__(other)

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        """Leaves out the values, which may be credentials."""
        return f"<Metadata {', '.join(self._values)}>"


NO_METADATA = Metadata()
