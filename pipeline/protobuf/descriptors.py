"""Protobuf messages from a table of fields, for protocols whose Python classes nobody publishes."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is its number and type. A star marks a list, and `map` is from text to text.
Fields: TypeAlias = Mapping[str, tuple[int, str]]

_MAP_ENTRY: Fields = {"key": (1, "string"), "value": (2, "string")}


def describe_messages(package: str, messages: Mapping[str, Fields]) -> descriptor_pb2.FileDescriptorProto:
    """A type that is neither a scalar nor one of messages is an enum, which the caller adds."""
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax="proto3")

    def add_fields(message: descriptor_pb2.DescriptorProto, fields: Fields) -> None:
        for name, (number, written) in fields.items():
            field, kind = message.field.add(name=name, number=number), written.lstrip("*")
            field.label = field.LABEL_OPTIONAL if kind == written != "map" else field.LABEL_REPEATED
            if kind == "map":
                entry = message.nested_type.add(name=f"{name[0].upper()}{name[1:]}Entry", options={"map_entry": True})
                add_fields(entry, _MAP_ENTRY)
                field.type, field.type_name = field.TYPE_MESSAGE, f".{package}.{message.name}.{entry.name}"
            elif kind.islower():
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            else:
                field.type = field.TYPE_MESSAGE if kind in messages else field.TYPE_ENUM
                field.type_name = f".{package}.{kind}"

    for name, fields in messages.items():
        add_fields(file.message_type.add(name=name), fields)
    return file


def message_classes(file: descriptor_pb2.FileDescriptorProto, *names: str) -> list[Any]:
    """They are kept out of the default pool, where a program that embeds us may have the same names."""
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{file.package}.{name}")) for name in names]
