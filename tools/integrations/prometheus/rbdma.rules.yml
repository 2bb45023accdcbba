# SPDX-License-Identifier: GPL-2.0
#
# Alerts over the output of "rbdma metrics". The delays let a failover or a
# reconnect pass in silence.

groups:
  - name: rbdma-host
    rules:
      - alert: RbdmaDiskFailed
        expr: rbdma_disk_failed == 1
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.server }}/{{ $labels.export }} has failed for good;
            'rbdma status' says why

      - alert: RbdmaDiskWaiting
        expr: rbdma_disk_up == 0 unless rbdma_disk_failed == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.server }}/{{ $labels.export }} is not live;
            'rbdma status' says why

      # A hung backing device leaves its disk live.
      - alert: RbdmaDiskStuck
        expr: rbdma_disk_stalled_seconds > 60 and rbdma_disk_up == 1
        labels:
          severity: critical
        annotations:
          summary: >-
            A request of {{ $labels.server }}/{{ $labels.export }} does not
            end; look at its backing device

      # The count stands still once QEMU has paused the VM for a full pool.
      - alert: RbdmaDiskErrors
        expr: >-
          sum without (op) (increase(rbdma_disk_errors_total[10m])) > 0
          or rbdma_disk_failing == 1
        labels:
          severity: critical
        annotations:
          summary: Requests of {{ $labels.server }}/{{ $labels.export }} fail

      - alert: RbdmaDiskSlow
        expr: >-
          histogram_quantile(0.99, sum without (op) (rate(
          rbdma_disk_request_duration_seconds_bucket{op!="other"}[5m]))) > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.server }}/{{ $labels.export }} is slow; 'rbdma top' says
            where the time goes

      - alert: RbdmaDiskRetries
        expr: increase(rbdma_disk_retries_total[10m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.server }}/{{ $labels.export }} keeps sending requests
            again; run 'rbdma doctor'

      - alert: RbdmaWritesReplayed
        expr: increase(rbdma_disk_replayed_writes_total[1h]) > 0
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.server }} lost unflushed writes of {{ $labels.export }},
            and got them again

      - alert: RbdmaServerUnreachable
        expr: rbdma_server_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No path to {{ $labels.server }} works; run 'rbdma doctor'

      - alert: RbdmaPathDown
        expr: >-
          rbdma_path_up == 0
          and ignoring (source, destination) rbdma_server_up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            The path to {{ $labels.server }} at {{ $labels.destination }} is
            down; run 'rbdma doctor'

  - name: rbdma-server
    rules:
      - alert: RbdmaDaemonDown
        expr: rbdma_daemon_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: rbdmad is not running, so no writer can change

      - alert: RbdmaStateUnwritable
        expr: rbdma_state_writable == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            The state directory is full or read-only; writer records are at risk

      - alert: RbdmaListenerDown
        expr: rbdma_listener_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No host can connect to {{ $labels.address }}

      - alert: RbdmaExportDown
        expr: rbdma_export_up == 0 unless rbdma_export_stopped == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            Export {{ $labels.export }} is not ready; 'rbdma status' says why

      - alert: RbdmaExportStuck
        expr: max without (host) (rbdma_export_stalled_seconds) > 60
        labels:
          severity: critical
        annotations:
          summary: >-
            A request to export {{ $labels.export }} does not end; look at its
            backing device

      - alert: RbdmaExportErrors
        expr: >-
          sum without (op, host) (increase(rbdma_export_errors_total[10m])) > 0
          or max without (host) (rbdma_export_failing) == 1
        labels:
          severity: critical
        annotations:
          summary: >-
            Requests to export {{ $labels.export }} fail; is its pool full?

      - alert: RbdmaWriterAway
        expr: >-
          rbdma_export_writer == 1
          and ignoring (export) rbdma_host_connected == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.host }} holds {{ $labels.export }}, and is not connected

  - name: rbdma-pools
    rules:
      - alert: RbdmaPoolDown
        expr: rbdma_pool_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            Pool {{ $labels.pool }} is missing, suspended or hung; see
            'zpool status'

      - alert: RbdmaPoolFull
        expr: rbdma_pool_available_bytes < 2^20
        labels:
          severity: critical
        annotations:
          summary: >-
            Pool {{ $labels.pool }} is full, so writes to its volumes fail

      - alert: RbdmaPoolLow
        expr: >-
          rbdma_pool_available_bytes
          / (rbdma_pool_used_bytes + rbdma_pool_available_bytes) < 0.1
          unless rbdma_pool_available_bytes < 2^20
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            Pool {{ $labels.pool }} has only {{ $value | humanizePercentage }}
            free

      # Thin volumes are meant to be promised more than there is, so that alone
      # is no cause for an alert.
      - alert: RbdmaPoolOvercommitted
        expr: >-
          rbdma_pool_available_bytes
          / (rbdma_pool_used_bytes + rbdma_pool_available_bytes) < 0.25
          and rbdma_pool_promised_bytes
          > rbdma_pool_used_bytes + rbdma_pool_available_bytes
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            Pool {{ $labels.pool }} has {{ $value | humanizePercentage }} free,
            and cannot hold all that its volumes are promised

      # The window is shorter than the delay, so that one large reservation does
      # not pass for a trend.
      - alert: RbdmaPoolFilling
        expr: predict_linear(rbdma_pool_available_bytes[10m], 6 * 3600) < 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: At this rate, pool {{ $labels.pool }} is full within 6 hours

  - name: rbdma
    rules:
      # For what has no metric of its own, such as a missing key file.
      - alert: RbdmaDegraded
        expr: rbdma_problems > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "'rbdma status' lists a problem"
