"""The dashboard for a job's author: how far has it got, and what holds it up?"""

from grafana_foundation_sdk.models.dashboard import Dashboard, VariableOption

from scripts.dashboards.panels import CLUSTER, Panel, bars, frame, graph, listing, number, variable

_JOBS = f'{CLUSTER}, mapreduce_job=~"$job"'


def _each(name: str, by: str = "", only: str = "") -> str:
    """One series a job. `max`, because for a moment both an old and a new leader may have a value."""
    labels = ", ".join(filter(None, ["mapreduce_job", by]))
    return f"max by ({labels}) (kubereduce_job_{name}{{{', '.join(filter(None, [_JOBS, only]))}}})"


def _total(name: str, by: str) -> str:
    return f"sum by ({by}) ({_each(name, by)})"


def _in_phase(phases: str) -> str:
    return "sum(" + _each("phase", "phase", f'phase=~"{phases}"') + ")"


def _overview() -> list[Panel]:
    local = _each("input_bytes", only='locality="node"')
    read = f"sum by (mapreduce_job) ({_each('input_bytes', 'locality')})"
    phase = f"({_each('phase', 'phase')} == 1)"
    columns = {
        "Progress": ("percentunit", _each("progress_ratio")),
        "Started": ("dateTimeFromNow", f"1000 * {_each('start_timestamp_seconds')}"),
        "Duration": ("s", _each("duration_seconds")),
        "Workers": ("short", _each("workers")),
        "Input": ("bytes", read),
        "Read on its node": ("percentunit", f"{local} / clamp_min({read}, 1)"),
        "Failed attempts": ("short", _each("extra_attempts", only='reason="failed"')),
        "Bad records": ("short", _each("bad_records")),
    }
    return [
        number("Running", "Jobs that have workers.", "short", _in_phase("Running"), width=6),
        number("Waiting", "Pending or suspended.", "short", _in_phase("Pending|Suspended"), width=6),
        number("Complete", "In the last hour.", "short", _in_phase("Complete"), {1: "green"}, width=6),
        number("Failed", "In the last hour.", "short", _in_phase("Failed"), {1: "red"}, width=6),
        listing(
            "Jobs",
            "A job stays for an hour after it ends. `kubereduce job report NAME` says what cost it most.",
            {"mapreduce_job": "Job", "phase": "Phase"},
            {
                heading: (unit, f"({expression}) * on (mapreduce_job) group_right () {phase}")
                for heading, (unit, expression) in columns.items()
            },
        ),
    ]


def _tasks() -> list[Panel]:
    return [
        graph(
            "Progress",
            "A flat line is a job that waits, or one long task.",
            "percentunit",
            {"{{mapreduce_job}}": _each("progress_ratio")},
        ).max(1),
        graph(
            "Tasks",
            "Of the steps begun so far.",
            "short",
            {"{{stage}} {{state}}": _total("tasks", "stage, state")},
        ),
        graph(
            "Extra work",
            "Attempts that failed, were lost with a worker, or backed up a slow task; and spills to disk.",
            "short",
            {
                "{{reason}} attempts": _total("extra_attempts", "reason"),
                "{{stage}} spills": _total("spills", "stage"),
            },
        ),
    ]


def _data() -> list[Panel]:
    flow = "{{stage}} {{direction}}"
    return [
        bars(
            "Records",
            "Of winning attempts, in all steps.",
            "short",
            {flow: _total("records", "stage, direction")},
        ),
        bars(
            "Bytes",
            "Of winning attempts, in all steps.",
            "bytes",
            {flow: _total("data_bytes", "stage, direction")},
        ),
        bars(
            "Locality",
            "Map input read on the worker's node, within its rack, or from further away.",
            "bytes",
            {"{{locality}}": _total("input_bytes", "locality")},
        ),
    ]


def _workers() -> list[Panel]:
    def of_workers(name: str) -> str:
        return f"sum(max by (pod) (kubereduce_worker_{name}{{{_JOBS}}}))"

    sent = f"max by (pod) (rate(kubereduce_worker_shuffle_sent_bytes_total{{{_JOBS}}}[$__rate_interval]))"
    return [
        graph(
            "Slots",
            "Idle slots mean too few tasks, or one long one. A short job's workers are not scraped.",
            "short",
            {"slots": of_workers("slots"), "busy": of_workers("running_tasks")},
            width=12,
        ),
        graph("Shuffle traffic", "Map output sent to other workers.", "Bps", {"{{pod}}": sent}, width=12),
    ]


def jobs_dashboard() -> Dashboard:
    job = (
        variable("job", f"kubereduce_job_phase{{{CLUSTER}}}", "mapreduce_job")
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(VariableOption(text="All", value="$__all"))
    )
    return frame(
        "jobs", {"Overview": _overview(), "Tasks": _tasks(), "Data": _data(), "Workers": _workers()}, job
    )
