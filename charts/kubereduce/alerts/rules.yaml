# A plain Prometheus rule file. Every expression aggregates away `pod` and `instance`,
# so that a change of leader, or a pod that is scraped twice, neither restarts nor doubles an alert.
groups:
  - name: kubereduce.storage
    rules:
      - alert: KubereduceDataMissing
        expr: max by (namespace, dfs_cluster) (kubereduce_dfs_missing_chunks) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} chunks of {{ $labels.namespace }}/{{ $labels.dfs_cluster }} have no readable copy."
          runbook: docs/runbooks.md#kubereducedatamissing

      - alert: KubereduceCopiesNotRecovering
        expr: |
          max by (namespace, dfs_cluster) (kubereduce_dfs_under_replicated_chunks) > 0
          unless sum by (namespace, dfs_cluster) (increase(kubereduce_dfs_repairs_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} chunks of {{ $labels.namespace }}/{{ $labels.dfs_cluster }} lack copies, and none is being made."
          runbook: docs/runbooks.md#kubereducecopiesnotrecovering

      - alert: KubereduceNotWritable
        expr: max by (namespace, dfs_cluster) (kubereduce_dfs_writable) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.dfs_cluster }} cannot take writes."
          runbook: docs/runbooks.md#kubereducenotwritable

      # The operator's count covers a server that the present leader has never heard from.
      - alert: KubereduceServerDown
        expr: |
          max by (namespace, dfs_cluster, server, server_node) (kubereduce_dfs_server_up) == 0
          or on (namespace, dfs_cluster)
          max by (namespace, dfs_cluster) (label_replace(
            kubereduce_operator_ready_pods{role="chunkserver"} < kubereduce_operator_wanted_pods,
            "namespace", "$1", "resource_namespace", "(.+)"))
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.server \"A chunkserver\" }} of {{ $labels.namespace }}/{{ $labels.dfs_cluster }} is down."
          runbook: docs/runbooks.md#kubereduceserverdown

      - alert: KubereduceDiskFailing
        expr: max by (namespace, dfs_cluster, server, server_node) (kubereduce_dfs_server_failing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.namespace }}/{{ $labels.server }} gives errors."
          runbook: docs/runbooks.md#kubereducediskfailing

      - alert: KubereduceDiskFilling
        expr: |
          max by (namespace, dfs_cluster, server, server_node) (
            1 - kubereduce_dfs_server_free_bytes / kubereduce_dfs_server_capacity_bytes
            and kubereduce_dfs_server_up == 1
          ) > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.namespace }}/{{ $labels.server }} is {{ $value | humanizePercentage }} full."
          runbook: docs/runbooks.md#kubereducediskfilling

  - name: kubereduce.masters
    rules:
      # With every master down there is no series from them, but the operator still wants them.
      - alert: KubereduceNoLeader
        expr: |
          group by (namespace, dfs_cluster) (
            kubereduce_master_leader
            or label_replace(kubereduce_operator_wanted_pods{role="master"},
              "namespace", "$1", "resource_namespace", "(.+)")
          )
          unless max by (namespace, dfs_cluster) (kubereduce_master_leader) == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.dfs_cluster }} has no leading master, so files and jobs wait."
          runbook: docs/runbooks.md#kubereducenoleader

      - alert: KubereduceQuorumAtRisk
        expr: |
          max by (namespace, dfs_cluster) (label_replace(
            kubereduce_operator_ready_pods{role="master"} < (kubereduce_operator_wanted_pods > 1),
            "namespace", "$1", "resource_namespace", "(.+)"))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Only {{ $value }} of the masters of {{ $labels.namespace }}/{{ $labels.dfs_cluster }} are ready."
          runbook: docs/runbooks.md#kubereducequorumatrisk

      - alert: KubereduceCertificateExpiring
        expr: |
          min by (namespace, dfs_cluster, certificate) (kubereduce_certificate_expiry_timestamp_seconds)
          - time() < 14 * 24 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.certificate }} certificate of {{ $labels.namespace }}/{{ $labels.dfs_cluster }} expires within 14 days."
          runbook: docs/runbooks.md#kubereducecertificateexpiring

  - name: kubereduce.jobs
    rules:
      - alert: KubereduceJobStuck
        expr: |
          (
            time() - max by (namespace, dfs_cluster, mapreduce_job) (kubereduce_job_advance_timestamp_seconds) > 15 * 60
            and max by (namespace, dfs_cluster, mapreduce_job) (kubereduce_job_phase{phase="Running"}) == 1
          )
          or max by (namespace, dfs_cluster, mapreduce_job) (label_replace(
            kubereduce_operator_job_phase{phase="Pending"}, "namespace", "$1", "resource_namespace", "(.+)"))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The job {{ $labels.namespace }}/{{ $labels.mapreduce_job }} is making no progress."
          runbook: docs/runbooks.md#kubereducejobstuck

      # It lasts an hour. The master knows a job whose resource is gone; the operator, one that never started.
      - alert: KubereduceJobFailed
        expr: |
          max by (namespace, dfs_cluster, mapreduce_job) (kubereduce_job_phase{phase="Failed"}) == 1
          or max by (namespace, dfs_cluster, mapreduce_job) (label_replace(
            kubereduce_operator_job_phase{phase="Failed"}
            unless on (resource_namespace, mapreduce_job) kubereduce_operator_job_phase{phase="Failed"} offset 1h,
            "namespace", "$1", "resource_namespace", "(.+)"))
        labels: {severity: info}
        annotations:
          summary: "The job {{ $labels.namespace }}/{{ $labels.mapreduce_job }} failed."
          runbook: docs/runbooks.md#kubereducejobfailed

  - name: kubereduce.operator
    rules:
      # One resource that always fails must show, however many others pass.
      - alert: KubereduceOperatorFailing
        expr: sum by (namespace, kind) (increase(kubereduce_operator_pass_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The operator in {{ $labels.namespace }} keeps failing on a {{ $labels.kind }}."
          runbook: docs/runbooks.md#kubereduceoperatorfailing

      - alert: KubereduceOperatorDown
        expr: absent(kubereduce_build_info{component="operator"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No kubereduce operator answers Prometheus.
          runbook: docs/runbooks.md#kubereduceoperatordown
