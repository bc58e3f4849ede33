"""What both ends of a connection must agree on: paths, limits, keep-alive and back-off."""

from kubereduce.rpc.methods import Role

MAX_MESSAGE_BYTES = 64 << 20
ERROR_HEADER = "kubereduce-error-bin"
PATH_PREFIX = "/kubereduce.v1/"
_SLOW_LINK_MS = 180_000  # from a laptop, a ping or its answer may queue behind megabytes of chunks

Options = list[tuple[str, int | str]]

_BOTH: Options = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_metadata_size", 1 << 20),
    ("grpc.absolute_max_metadata_size", 1 << 20),
    ("grpc.http2.max_pings_without_data", 0),
]


def _keep_alive(every_ms: int, timeout_ms: int) -> Options:
    return [
        ("grpc.keepalive_time_ms", every_ms),
        ("grpc.keepalive_timeout_ms", timeout_ms),
        ("grpc.http2.ping_timeout_ms", timeout_ms),
    ]


SERVER_OPTIONS: Options = [
    *_BOTH,
    *_keep_alive(10_000, _SLOW_LINK_MS),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.so_reuseport", 0),  # a second server on the port is an error, not a partner
]

_CHANNEL: Options = [
    *_BOTH,
    # A pod comes back under its old name in seconds; gRPC's defaults would wait for up to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.client_idle_timeout_ms", 60_000),  # or a pod that is gone would be dialled for half an hour
    ("grpc.use_local_subchannel_pool", 1),
]


def channel_options(role: Role, tunnelled: bool) -> Options:
    """A node that loses power closes no connection, so silence has to give it away, inside a failover."""
    patient = tunnelled and role is not Role.MASTER
    return [
        *_CHANNEL,
        *(_keep_alive(5000, _SLOW_LINK_MS) if patient else _keep_alive(2000, 4000)),
        ("grpc.min_reconnect_backoff_ms", 10_000 if tunnelled else 3000),  # the time that connecting may take
        ("grpc.ssl_target_name_override", role.host),
    ]
