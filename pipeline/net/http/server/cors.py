"""Computes the CORS headers of a response."""

from collections.abc import Mapping

from pipeline.net.settings import CorsSettings

_DEFAULT_ALLOWED_HEADERS = ("accept", "content-type", "x-requested-with")


def cors_headers(settings: CorsSettings, request: Mapping[str, str], *, is_preflight: bool) -> dict[str, str]:
    origin = request.get("Origin", "")
    if not (origin and any(_matches_origin(pattern.lower(), origin.lower()) for pattern in settings.allowed_origins)):
        return {"Vary": "Origin"}
    headers = {"Vary": "Origin", "Access-Control-Allow-Credentials": "true"}
    headers["Access-Control-Allow-Origin"] = "*" if "*" in settings.allowed_origins else origin
    if not is_preflight:
        exposed = ", ".join(settings.exposed_headers)
        return headers | ({"Access-Control-Expose-Headers": exposed} if settings.exposed_headers else {})
    allowed = {name.lower() for name in settings.allowed_headers or _DEFAULT_ALLOWED_HEADERS}
    names = request.get("Access-Control-Request-Headers", "").lower().split(",")
    requested = [name.strip() for name in names if name.strip()]
    method = request["Access-Control-Request-Method"]
    if method not in {"GET", "HEAD", "POST"} or not ("*" in allowed or allowed.issuperset(requested)):
        return {"Vary": "Origin"}
    headers |= {"Access-Control-Allow-Methods": method, "Access-Control-Allow-Headers": ",".join(requested)}
    return headers | ({"Access-Control-Max-Age": str(settings.max_age)} if settings.max_age > 0 else {})


def _matches_origin(pattern: str, origin: str) -> bool:
    start, star, end = pattern.partition("*")
    return origin.startswith(start) and origin[len(start) :].endswith(end) if star else origin == pattern
