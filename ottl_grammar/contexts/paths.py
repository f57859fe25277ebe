"""Resolves a path to a field of its context."""

from ottl_grammar.contexts import CACHE, FIELDS, LEVELS, PREFIXES
from ottl_grammar.contexts.fields import Field
from ottl_grammar.parse.syntax import OttlError, Path, Syntax
from pipeline.errors import suggestion
from pipeline.processing.step import Level


def prefix_of(path: Path) -> Level | None:
    first = path.segments[0]
    return PREFIXES.get(first.name) if len(path.segments) > 1 and not first.keys else None


def resolve(path: Path, level: Level, *, needs_prefix: bool) -> tuple[Field, tuple[Syntax, ...]]:
    """Return the field, and the keys that index it."""
    prefix = prefix_of(path)
    segments = path.segments[1:] if prefix else path.segments
    owner, own = prefix or level, level.name.lower()
    name, span = ".".join(segment.name for segment in segments), (segments[0].span[0], path.span[1])
    if not level.sees(owner):
        raise OttlError(f"the {own} context cannot see {owner.name.lower()} fields", path.segments[0].span)
    if name == "cache" and owner != level:
        raise OttlError(f"this group runs in the {own} context, so its cache is {own}.cache", path.span)
    fields = FIELDS[owner] | {"cache": CACHE}
    if name not in fields:
        if len(segments) > 1 and segments[0].name in fields and fields[segments[0].name].takes_keys:
            raise OttlError(f'a map takes its key in brackets: ["{name.partition(".")[2]}"]', segments[1].span)
        if not prefix and (outer := [full for full in _prefixed_fields(level) if full.partition(".")[2] == name]):
            raise OttlError(f'{own} has no field "{name}"; it needs a prefix: {" or ".join(outer)}', span)
        hint = suggestion(name, fields) or suggestion(name, _prefixed_fields(level))
        raise OttlError(f'{owner.name.lower()} has no field "{name}"{hint}', span)
    if needs_prefix and not prefix:
        raise OttlError(f"with no `context`, a path needs its prefix: {own}.{name}", path.span)
    for segment in segments:
        if segment.keys and not (segment is segments[-1] and fields[name].takes_keys):
            raise OttlError(f"{segment.name} cannot be indexed", segment.span)
    if fields[name].entry and len(segments[-1].keys) > 1:
        raise OttlError(f"{name} takes only one key", segments[-1].span)
    return fields[name], segments[-1].keys


def _prefixed_fields(level: Level) -> list[str]:
    return [f"{prefix}.{name}" for prefix, owner in LEVELS.items() if level.sees(owner) for name in FIELDS[owner]]
