"""Builds SSL contexts from certificates and keys, which are files or inline PEM text."""

import os
import ssl
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from pipeline.net.rotating import Rotating
from pipeline.telemetry.log import Log

_Built = TypeVar("_Built")


class Pem(NamedTuple):
    file: str = ""
    text: str = ""

    def read(self) -> bytes:
        return Path(self.file).read_bytes() if self.file else self.text.encode()


class Tls(NamedTuple):
    ca: Pem = Pem()
    certificate: Pem = Pem()
    key: Pem = Pem()
    with_system_roots: bool = False
    verify: bool = True
    server_name: str = ""
    min_version: str = ""
    max_version: str = ""
    cipher_suites: tuple[str, ...] | None = None  # OpenSSL's names. They apply to TLS 1.2 and below.
    curve: str = ""

    def rotating(self, build: "Callable[[Tls], _Built]", log: Log | None = None) -> Rotating[_Built]:
        files = (self.ca.file, self.certificate.file, self.key.file)
        return Rotating(files, lambda: build(self), "certificates", log)


def client_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not tls.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif tls.with_system_roots or not any(tls.ca):
        context.load_default_certs()
    return _configure(context, tls)


def server_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED if any(tls.ca) else ssl.CERT_NONE
    return _configure(context, tls)


def _configure(context: ssl.SSLContext, tls: Tls) -> ssl.SSLContext:
    # Like Go, trust every certificate in the CA file, even an intermediate one.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.minimum_version = _version(tls.min_version or "1.2")
    if tls.max_version:
        context.maximum_version = _version(tls.max_version)
    _set_suites_and_curve(context, tls)
    try:
        if any(tls.ca):
            context.load_verify_locations(cadata=tls.ca.read().decode("ascii", "ignore") or "\n")
        if any(tls.certificate):
            with _as_file(tls.certificate.read() + b"\n" + tls.key.read()) as path:
                context.load_cert_chain(path, password="")  # Never prompt for a password.
    except ssl.SSLError as error:
        names = ", ".join(pem.file for pem in (tls.ca, tls.certificate, tls.key) if pem.file) or "the config"
        raise OSError(f"cannot use the PEM data in {names}: {error}") from error
    return context


def _set_suites_and_curve(context: ssl.SSLContext, tls: Tls) -> None:
    try:
        if tls.cipher_suites:
            context.set_ciphers(":".join([f"@SECLEVEL={context.security_level}", *tls.cipher_suites]))
        elif tls.cipher_suites is not None:
            context.minimum_version = ssl.TLSVersion.TLSv1_3
        if tls.curve:
            context.set_ecdh_curve(tls.curve)
    except (ssl.SSLError, ValueError) as error:
        raise OSError(f"this OpenSSL lacks the cipher_suites or the curve_preferences: {error}") from error


def _version(number: str) -> ssl.TLSVersion:
    return ssl.TLSVersion["TLSv" + number.removesuffix(".0").replace(".", "_")]


@contextmanager
def _as_file(data: bytes) -> Iterator[str]:
    """`ssl` reads keys only from files, and a container's disk may be read-only."""
    in_memory = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create("pem"), "wb") if in_memory else tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}" if in_memory else file.name
