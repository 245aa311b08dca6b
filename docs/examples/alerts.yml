# Prometheus alert rules. They name no job, so they suit any way of scraping each --health-listen
# address: prometheus.io annotations, a PodMonitor, Nomad's services or a static list.
groups:
  - name: csimux
    rules:
      # A target is csimux's if it has lately said so.
      - alert: CsimuxUnreachable
        expr: up == 0 and on (job, instance) last_over_time(csimux_build_info[1d])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer /metrics."

      # As after `helm upgrade` without the post-renderer. Pods and allocations come and go, so this
      # looks at each job and namespace as a whole. If you removed csimux, silence it for a day.
      - alert: CsimuxVanished
        expr: |
          group by (job, namespace, kubernetes_namespace) (last_over_time(csimux_build_info[1d]))
            unless group by (job, namespace, kubernetes_namespace) (csimux_build_info)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No csimux is left in {{ $labels.job }} {{ $labels.namespace }}{{ $labels.kubernetes_namespace }}. An upgrade may have removed it."

      - alert: CsimuxBypassed
        expr: csimux_bypassed == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Calls go round {{ $labels.instance }}, so it protects nothing. `csimux check` there says what to do."

      - alert: CsimuxNoLiveReplica
        expr: csimux_replicas_usable == 0 or csimux_sockets_lost > 0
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

      - alert: CsimuxNameUnresolved
        expr: csimux_names_unresolved > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A host name in the backends of {{ $labels.instance }} stands for no replica."

      - alert: CsimuxReplicaDemoted
        expr: max_over_time(csimux_replica_demoted[5m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.replica }} passes Probe, but fails the calls of {{ $labels.instance }}."

      - alert: CsimuxLastResort
        expr: csimux_replica_last_resort == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "No replica of {{ $labels.instance }} passes Probe, so it uses {{ $labels.replica }} anyway."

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

      - alert: CsimuxCallsFailing
        expr: csimux_calls_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The driver fails every call, or all of one node's. `csimux check` on {{ $labels.instance }} has the code."

      - alert: CsimuxOrphanedDisks
        expr: csimux_orphans > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A disk was created after its caller had gone. `csimux status` on {{ $labels.instance }} has its id."

      - alert: CsimuxAuditFindings
        expr: csimux_audit_findings > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A volume is {{ $labels.kind }}. `csimux audit` on {{ $labels.instance }} names it."

      - alert: CsimuxAuditNeedsAPerson
        expr: csimux_audit_too_many == 1 or csimux_audit_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The audit of {{ $labels.instance }} fails, or finds too much to believe, so it repairs nothing."

      # Leaves out the fences that only wait for the provider to settle, as after any failed detach.
      - alert: CsimuxVolumeFenced
        expr: |
          csimux_fences_in_doubt > (
            sum without (front, front_host, in_doubt, lifts_on) (csimux_fleet_fences{lifts_on=~".*settled.*"})
              or 0 * csimux_fences_in_doubt)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A fence waits for proof, and may stay for good. `csimux status` on {{ $labels.instance }} says what would lift it."

      - alert: CsimuxFenceExpired
        expr: increase(csimux_fences_expired_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A replica never answered a call of {{ $labels.instance }}, and may still carry it out."

      - alert: CsimuxLedgerUnreachable
        expr: csimux_ledger_reachable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use its ledger. `csimux status` says why."

      - alert: CsimuxLedgerFull
        expr: csimux_ledger_full == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "So many calls of {{ $labels.instance }} are open that some wait for room. `csimux status` lists them."

      - alert: CsimuxLedgerSlow
        expr: csimux_ledger_slow == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Each attach and detach of {{ $labels.instance }} waits for a slow disk, store or admission webhook."

      - alert: CsimuxCertificateExpiring
        expr: csimux_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate {{ $labels.certificate }} of {{ $labels.instance }} has under 14 days left."
