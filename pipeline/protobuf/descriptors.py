"""Builds protobuf message classes at run time from a table of fields."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field has a number and a type. A star marks a repeated field, and `map` is map<string, string>.
Fields: TypeAlias = Mapping[str, tuple[int, str]]

_MAP_ENTRY: Fields = {"key": (1, "string"), "value": (2, "string")}


def describe_messages(package: str, messages: Mapping[str, Fields]) -> descriptor_pb2.FileDescriptorProto:
    """Treats a type that is neither a scalar nor a key of messages as an enum, which the caller must add."""
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax="proto3")

    def add_fields(message: descriptor_pb2.DescriptorProto, fields: Fields) -> None:
        for name, (number, declared) in fields.items():
            field, kind = message.field.add(name=name, number=number), declared.lstrip("*")
            field.label = field.LABEL_OPTIONAL if kind == declared != "map" else field.LABEL_REPEATED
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
    """Uses a private descriptor pool, as a program that embeds us may have the same names in the default one."""
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{file.package}.{name}")) for name in names]


def reachable_messages(root: Any) -> list[Any]:
    """Returns the descriptor root, and that of each message type that can occur inside it."""
    messages = [root]
    for message in messages:
        for field in message.fields:
            if field.message_type and field.message_type not in messages:
                messages.append(field.message_type)
    return messages
