"""A gRPC server's `keepalive` settings, as grpcio's options. A time of 0 means the default."""

import math

from pipeline.config.settings import Duration, Settings


class ServerParameters(Settings):
    max_connection_idle: Duration = 0.0
    max_connection_age: Duration = 0.0
    max_connection_age_grace: Duration = 0.0
    time: Duration = 0.0
    timeout: Duration = 0.0


class EnforcementPolicy(Settings):
    min_time: Duration = 0.0
    permit_without_stream: bool = False


class ServerKeepaliveSettings(Settings):
    server_parameters: ServerParameters = ServerParameters()
    enforcement_policy: EnforcementPolicy = EnforcementPolicy()

    def options(self) -> dict[str, int]:
        server, policy = self.server_parameters, self.enforcement_policy
        times = {
            "grpc.max_connection_idle_ms": server.max_connection_idle,
            "grpc.max_connection_age_ms": server.max_connection_age,
            "grpc.max_connection_age_grace_ms": server.max_connection_age_grace,
            "grpc.keepalive_time_ms": server.time and max(server.time, 1.0),  # Go has the same minimum.
            "grpc.keepalive_timeout_ms": server.timeout,
            "grpc.http2.ping_timeout_ms": server.timeout,
            "grpc.http2.min_ping_interval_without_data_ms": policy.min_time,
        }
        options = {name: min(math.ceil(seconds * 1000), 2**31 - 1) for name, seconds in times.items() if seconds > 0}
        # grpcio has one switch for the pings of both sides, and Go's server also pings a connection with no calls.
        if policy.permit_without_stream or server.time:
            options["grpc.keepalive_permit_without_calls"] = 1
        return options
