"""The names that the semantic conventions give to spans."""

from collections.abc import Mapping

from pipeline.data.attributes import Value
from pipeline.data.enum_names import SHORT_SPAN_KINDS, name_of
from pipeline.data.text import value_text

_Attributes = Mapping[str, Value]


def conventional_name(kind: int, attributes: _Attributes) -> str | None:
    match name_of(kind, SHORT_SPAN_KINDS):
        case "Server":
            return _http(attributes, "http.route") or _rpc(attributes) or _messaging(attributes)
        case "Client":
            request = _http(attributes, "url.template") or _rpc(attributes)
            return request or _database(attributes) or _messaging(attributes)
        case "Producer" | "Consumer":
            return _messaging(attributes)
    return None


def _first(attributes: _Attributes, *keys: str) -> str | None:
    return next((value_text(attributes[key]) for key in keys if key in attributes), None)


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(part for part in parts if part is not None)


def _server(attributes: _Attributes) -> str | None:
    address = _first(attributes, "server.address")
    return address and _joined(":", address, _first(attributes, "server.port"))


def _http(attributes: _Attributes, target: str) -> str | None:
    method = _first(attributes, "http.request.method", "http.method")
    return method and _joined(" ", method, _first(attributes, target))


def _rpc(attributes: _Attributes) -> str | None:
    if (system := _first(attributes, "rpc.system.name", "rpc.system")) is None:
        return None
    method = _first(attributes, "rpc.method", "rpc.grpc.method")
    service = _first(attributes, "rpc.service", "rpc.grpc.service")
    return f"{service}/{method or '*'}" if service else method or system


def _database(attributes: _Attributes) -> str | None:
    if (system := _first(attributes, "db.system.name", "db.system")) is None:
        return None
    namespace = _first(attributes, "db.namespace", "db.name")
    target = _joined(".", namespace, _first(attributes, "db.collection.name", "db.stored_procedure.name"))
    operation = _first(attributes, "db.operation.name", "db.operation")
    return _first(attributes, "db.query.summary") or _joined(" ", operation, target or _server(attributes)) or system


def _messaging(attributes: _Attributes) -> str | None:
    if (system := _first(attributes, "messaging.system")) is None:
        return None
    unnamed = (kind for kind in ("temporary", "anonymous") if attributes.get(f"messaging.destination.{kind}") is True)
    destination = next((f"({kind})" for kind in unnamed), None) or _first(
        attributes, "messaging.destination.template", "messaging.destination.name", "messaging.destination"
    )
    operation = _first(attributes, "messaging.operation.name", "messaging.operation")
    return _joined(" ", operation, destination or _server(attributes)) or system
