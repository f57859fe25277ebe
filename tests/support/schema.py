"""Protobuf classes for a peer's side of a protocol, made by protobuf's own library."""

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def message_classes(schema):
    """Each message is a row of fields, each of them number:name:type, with * for a list."""
    file, kinds = descriptor_pb2.FileDescriptorProto(name="peer", syntax="proto3"), descriptor_pb2.FieldDescriptorProto
    for name, fields in schema.items():
        message = file.message_type.add(name=name)
        for number, key, kind in (field.split(":") for field in fields.split()):
            field = message.field.add(name=key, number=int(number), label=3 if "*" in kind else 1)
            if (bare := kind.lstrip("*")) in schema:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{bare}"
            else:
                field.type = kinds.Type.Value(f"TYPE_{bare.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in schema}
