"""How a component declares its settings: a class with typed fields and defaults."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, NamedTuple, TypeAlias, dataclass_transform

from pipeline import gocompat
from pipeline.errors import SettingError
from pipeline.telemetry.redaction import REDACTED


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class Settings:
    """Each subclass is a frozen dataclass. A trailing underscore is not part of a field's key.

    `__post_init__` may raise SettingError, naming keys relative to this block.
    """

    # The Collector's keys that are an error here unless set to an off value. Each maps to a reason or an alternative.
    UNSUPPORTED: ClassVar[Mapping[str, str]] = {}
    # Keys that tune Go's runtime or libraries and do not shape the data. They get a warning.
    WITHOUT_EFFECT: ClassVar[tuple[str, ...]] = ()
    # Whether a key with no value enables this optional block, as `grpc:` does.
    ON_WHEN_NULL: ClassVar[bool] = False
    # Whether this block and those in it accept numbers and booleans as strings, as Prometheus does.
    LOOSE_SCALARS: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, repr=False)(cls)  # No repr, as fields hold secrets.


class Codec(NamedTuple):
    """Converts between a setting's YAML form and its Python value. Use it as `Annotated[PythonType, Codec(...)]`."""

    written: Any  # The type in the YAML.
    read: Callable[[Any], Any]  # May raise SettingError.
    show: Callable[[Any], Any] = lambda value: value
    is_secret: bool = False  # If so, `show` redacts the value.
    name: str = ""  # The type's name in the manual, such as "duration".


def _read_duration(written: str | int) -> float:
    nanoseconds = gocompat.parse_duration(written or "0") if isinstance(written, str) else written
    if nanoseconds is None:
        raise SettingError(f'"{written}" is not a duration such as 200ms, 5s or 1h30m')
    require(nanoseconds >= 0, "must not be negative")
    return nanoseconds / 1e9


def _read_size(number: int) -> int:
    require(number >= 0, "must not be negative")
    return number


def _read_permissions(written: str) -> int:
    require(re.fullmatch("0?[0-7]{3}", written), "expected octal such as 0750")
    return int(written, 8)


def duration_text(seconds: float) -> str:
    return gocompat.format_duration(round(seconds * 1e9))


ANY_CASE = object()  # `Annotated[Literal[...], ANY_CASE]` ignores case. List the choices in lower case.

Duration: TypeAlias = Annotated[float, Codec(str | int, _read_duration, duration_text, name="duration")]  # In seconds.
Size: TypeAlias = Annotated[int, Codec(int, _read_size)]
Permissions: TypeAlias = Annotated[int, Codec(str, _read_permissions, "{:04o}".format, name="octal, in quotes")]
Secret: TypeAlias = Annotated[
    str, Codec(str, str, lambda secret: REDACTED if secret else "", is_secret=True, name="secret")
]


def require(condition: object, message: str, *at: str | int) -> None:
    if not condition:
        raise SettingError(message, *at)


def at_most_one(settings: Settings, *keys: str) -> None:
    given = [key for key in keys if getattr(settings, key)]
    if len(given) > 1:
        raise SettingError(f"cannot be set together with {given[0]}", given[1])
