"""The dashboard for an administrator: is the data safe, is there room, and is it fast?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from scripts.dashboards.panels import CLUSTER, Panel, bars, frame, graph, listing, number, verdict

_OPERATOR = 'resource_namespace="$namespace", dfs_cluster="$cluster"'
_SERVER = "server, server_node, rack"


def _dfs(name: str) -> str:
    # `max`, because for a moment both an old and a new leader may have a value.
    return f"max(kubereduce_dfs_{name}{{{CLUSTER}}})"


def _servers(name: str) -> str:
    return f"max by ({_SERVER}) (kubereduce_dfs_server_{name}{{{CLUSTER}}})"


def _live(name: str) -> str:
    return f"{_servers(name)} * {_servers('up')}"


def _rate(name: str, by: str = "", scope: str = CLUSTER) -> str:
    return f"sum by ({by}) (rate(kubereduce_{name}{{{scope}}}[$__rate_interval]))"


def _safety() -> list[Panel]:
    worst_first = (
        f"({_dfs('missing_chunks')} > 0) * 0 + 4",
        f"({_dfs('last_copy_chunks')} > 0) * 0 + 3",
        f"({_dfs('replication')} == 1) * {_dfs('missing_chunks')} + 2",
        f"({_dfs('under_replicated_chunks')} + sum(1 - {_servers('up')}) > 0) * 0 + 1",
        _dfs("missing_chunks"),
    )
    answers = [
        ("Yes: every copy is there", "green"),
        ("Yes, but a server or copies are lacking", "yellow"),
        ("At risk: replication is 1", "orange"),
        ("At risk: some data has one copy", "orange"),
        ("No: data is missing", "red"),
    ]
    return [
        verdict(
            "Is my data safe?",
            "The worst state of any chunk. Unknown until a leader has heard from the chunkservers.",
            " or ".join(worst_first),
            answers,
            unknown="Unknown: no master reports",
        ),
        number(
            "Missing chunks",
            "No good copy is on a server that is up. `kubereduce fs fsck` names the files.",
            "short",
            _dfs("missing_chunks"),
            {1: "red"},
        ),
        number(
            "Chunks short of copies",
            "Readable, with fewer copies than they should have.",
            "short",
            _dfs("under_replicated_chunks"),
            {1: "orange"},
        ),
        number(
            "Servers down",
            "Chunkservers that the leader knows and does not hear from.",
            "short",
            f"sum(1 - {_servers('up')})",
            {1: "orange"},
        ),
        number(
            "Fullest disk",
            "Among the chunkservers that are up.",
            "percentunit",
            f"max(1 - {_servers('free_bytes')} / {_servers('capacity_bytes')} and {_servers('up')} == 1)",
            {0.85: "orange", 0.95: "red"},
        ),
    ]


def _capacity() -> list[Panel]:
    return [
        number("Files", "As `kubereduce fs du /` counts them.", "short", _dfs("files"), width=6),
        number("Size of files", "As `kubereduce fs du /` gives it.", "bytes", _dfs("file_bytes"), width=6),
        number("In the trash", "Freed a day after removal.", "bytes", _dfs("trash_bytes"), width=6),
        number(
            "Room for files",
            "Free space on the servers that are up, divided by the replication.",
            "bytes",
            f"sum({_live('free_bytes')}) / {_dfs('replication')}",
            width=6,
        ),
        graph(
            "Stored by rack",
            "Every copy counts.",
            "bytes",
            {"{{rack}}": f"sum by (rack) ({_live('used_bytes')})"},
        ),
        graph(
            "Free by rack",
            "On the servers that are up.",
            "bytes",
            {"{{rack}}": f"sum by (rack) ({_live('free_bytes')})"},
        ),
        bars(
            "Disk use by server",
            "Of the whole volume, whatever fills it.",
            "percentunit",
            {"{{server}}": f"1 - {_servers('free_bytes')} / {_servers('capacity_bytes')}"},
            {0.85: "orange", 0.95: "red"},
        ).max(1),
        listing(
            "Chunkservers",
            "As the leader sees them.",
            {"server": "Server", "server_node": "Node", "rack": "Rack"},
            {
                "Up": ("bool_yes_no", _servers("up")),
                "Draining": ("bool_yes_no", _servers("draining")),
                "Disk errors": ("bool_yes_no", _servers("failing")),
                "Copies": ("short", _servers("chunks")),
                "Stored": ("bytes", _servers("used_bytes")),
                "Free": ("bytes", _servers("free_bytes")),
                "Capacity": ("bytes", _servers("capacity_bytes")),
            },
        ),
    ]


def _repair() -> list[Panel]:
    troubles = {
        "missing": _dfs("missing_chunks"),
        "one copy left": _dfs("last_copy_chunks"),
        "short of copies": _dfs("under_replicated_chunks"),
        "misplaced": _dfs("misplaced_chunks"),
        "corrupt copies": _dfs("corrupt_copies"),
    }
    backlog = {"waiting": _dfs("repairs_waiting"), "running": _dfs("repairs_running")}
    traffic = {
        "repair": _rate("chunkserver_repaired_bytes_total"),
        "scrub": _rate("chunkserver_scrubbed_bytes_total"),
    }
    return [
        graph("Chunks in trouble", "All of these fall to zero as repair goes on.", "short", troubles),
        graph("Repair backlog", "Chunks with the fewest copies go first.", "short", backlog),
        graph("Background traffic", "Copies being made, and checksums being checked.", "Bps", traffic),
    ]


def _traffic() -> list[Panel]:
    throughput = {
        "read": _rate("chunkserver_read_bytes_total"),
        "written": _rate("chunkserver_written_bytes_total"),
    }
    # Calls about jobs are left out: most of them wait for work on purpose.
    calls = _rate("rpc_duration_seconds_bucket", "method, le", f'{CLUSTER}, method=~"(files|chunks)[.].*"')
    errors = f"{_rate('rpc_errors_total', 'error')} or on () {_rate('rpc_duration_seconds_count')} * 0"
    return [
        graph("Throughput", "At the chunkservers, so each copy of a write counts.", "Bps", throughput),
        graph(
            "Latency, 95th percentile",
            "By call. A read or a write lasts as long as its stream.",
            "s",
            {"{{method}}": f"histogram_quantile(0.95, {calls})"},
        ),
        graph(
            "Calls that end in errors",
            "Ordinary answers, such as not found, too.",
            "reqps",
            {"{{error}}": errors},
        ),
    ]


def _control() -> list[Panel]:
    everywhere = 'kind=~".+"'
    pods = {
        "{{role}}s ready": f"max by (role) (kubereduce_operator_ready_pods{{{_OPERATOR}}})",
        "{{role}}s wanted": f"max by (role) (kubereduce_operator_wanted_pods{{{_OPERATOR}}})",
    }
    passes = {
        "{{kind}}": _rate("operator_pass_duration_seconds_count", "kind", everywhere),
        "{{kind}}, failed": _rate("operator_pass_errors_total", "kind", everywhere),
    }
    commits = _rate("master_commit_duration_seconds_bucket", "le")
    pass_times = _rate("operator_pass_duration_seconds_bucket", "kind, le", everywhere)
    expiry = f"min by (certificate) (kubereduce_certificate_expiry_timestamp_seconds{{{CLUSTER}}}) - time()"
    return [
        graph(
            "Leader",
            "1 for the master that leads. Each crossing is an election.",
            "none",
            {"{{pod}}": f"max by (pod) (kubereduce_master_leader{{{CLUSTER}}})"},
        ).decimals(0),
        graph("Pods", "As the operator sees them.", "short", pods).decimals(0),
        graph(
            "Metadata commits, 95th percentile",
            "Slow commits point to the masters' disks, or the network between them.",
            "s",
            {"commit": f"histogram_quantile(0.95, {commits})"},
        ),
        bars(
            "Certificates expire in", "The soonest of any server.", "dtdurations", {"{{certificate}}": expiry}
        ),
        graph("Operator passes", "Over all clusters.", "ops", passes),
        graph(
            "Operator pass time, 95th percentile",
            "Over all clusters.",
            "s",
            {"{{kind}}": f"histogram_quantile(0.95, {pass_times})"},
        ),
    ]


def storage_dashboard() -> Dashboard:
    rows = {
        "Safety": _safety(),
        "Capacity": _capacity(),
        "Repair": _repair(),
        "Traffic": _traffic(),
        "Masters and operator": _control(),
    }
    return frame("storage", rows)
