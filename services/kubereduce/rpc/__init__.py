"""Typed calls between the parts of a cluster, over gRPC with mutual TLS."""

import os

# gRPC reads these when it is first imported. It would log each failed handshake to a user's terminal,
# and its fork handlers would run for every subprocess, though we never use gRPC in a forked child.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
