# Prometheus alert rules. They expect each --health-listen address to be scraped under job="csimux".
groups:
  - name: csimux
    rules:
      - alert: CsimuxUnreachable
        expr: up{job="csimux"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer /metrics."

      - alert: CsimuxNoLiveReplica
        expr: csimux_replicas_live == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can attach and detach nothing. `csimux status` says why."

      - alert: CsimuxReplicaNotLive
        expr: csimux_replica_state{state="live"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use {{ $labels.replica }}."

      - alert: CsimuxFailingOverOften
        expr: increase(csimux_failovers_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps changing its active replica."

      - alert: CsimuxVolumeCallsFailing
        expr: |
          sum without (code) (increase(csimux_calls_total{method=~"Controller(Publish|Unpublish)Volume", code!="OK"}[10m]))
            / sum without (code) (increase(csimux_calls_total[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a quarter of {{ $labels.method }} calls fail on {{ $labels.instance }}."

      - alert: CsimuxSuspectAttachments
        expr: csimux_suspect_attachments > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A volume may be stuck on a node. `csimux status` on {{ $labels.instance }} names it."

      - alert: CsimuxFenceExpired
        expr: increase(csimux_fences_expired_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A replica never answered an attach or detach of {{ $labels.instance }}, and may still carry it out."

      - alert: CsimuxLedgerUnreachable
        expr: csimux_ledger_reachable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use its ledger. `csimux status` says why."

      - alert: CsimuxCertificateExpiring
        expr: csimux_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate {{ $labels.certificate }} of {{ $labels.instance }} has under 14 days left."
