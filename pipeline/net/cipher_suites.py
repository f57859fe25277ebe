"""Maps the Collector's names for cipher suites and curves to OpenSSL's."""

from typing import Literal, TypeAlias

_BY_KEY_EXCHANGE = {
    "WITH_AES_128_GCM_SHA256": "AES128-GCM-SHA256",
    "WITH_AES_256_GCM_SHA384": "AES256-GCM-SHA384",
    "WITH_CHACHA20_POLY1305_SHA256": "CHACHA20-POLY1305",
    "WITH_AES_128_CBC_SHA": "AES128-SHA",
    "WITH_AES_256_CBC_SHA": "AES256-SHA",
}
# A suite that maps to "" has no effect: TLS 1.3 suites are always on, as in Go, and RC4 and 3DES are always off.
SECURE = {
    **dict.fromkeys(("TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"), ""),
    **{
        f"TLS_ECDHE_{key}_{name}": f"ECDHE-{key}-{openssl}"
        for key in ("ECDSA", "RSA")
        for name, openssl in _BY_KEY_EXCHANGE.items()
    },
}
INSECURE = {
    **{f"TLS_RSA_{name}": openssl for name, openssl in _BY_KEY_EXCHANGE.items() if "AES" in name},
    "TLS_RSA_WITH_AES_128_CBC_SHA256": "AES128-SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256": "ECDHE-ECDSA-AES128-SHA256",
    "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256": "ECDHE-RSA-AES128-SHA256",
    **{f"TLS_{key}_WITH_RC4_128_SHA": "" for key in ("RSA", "ECDHE_RSA", "ECDHE_ECDSA")},
    **{f"TLS_{key}_WITH_3DES_EDE_CBC_SHA": "" for key in ("RSA", "ECDHE_RSA")},
}

Curve: TypeAlias = Literal["P256", "P384", "P521", "X25519", "X25519MLKEM768"]
# Python's `ssl` takes only one curve. We use the first of these that the config lists, as more peers support it.
CURVES = {"P256": "prime256v1", "X25519": "X25519", "P384": "secp384r1", "P521": "secp521r1"}
