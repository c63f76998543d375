{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: interlock
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.serviceMonitor.labels }}
spec:
  selector:
    matchLabels: {{- include "interlock.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
{{- if .Values.alerts.enabled }}
{{- $ours := printf `job="interlock", namespace=%q` .Release.Namespace }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: interlock
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.alerts.labels }}
spec:
  groups:
    - name: interlock
      rules:
        - alert: InterlockHasNoLeader
          expr: absent(leader_election_master_status{ {{- $ours -}} } == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No replica runs Interlock's controllers, so nothing that is held goes on. Run `interlock doctor`.
        - alert: InterlockWebhookFails
          expr: sum(increase(apiserver_admission_webhook_rejection_count{name=~".+[.]interlock[.]dev", name!~"probe-.+", error_type="calling_webhook_error"}[5m])) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The API server refuses requests, since it cannot call Interlock. `interlock disarm` is the break-glass.
        - alert: InterlockWebhookFailsOpen
          expr: sum(increase(apiserver_admission_webhook_fail_open_count{name=~".+[.]interlock[.]dev"}[5m])) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Requests go through without their hooks, since the API server cannot call Interlock. Run `interlock doctor`.
        - alert: InterlockSubscriberIsSilent
          expr: sum by (hook) (increase(interlock_hook_runs_total{ {{- $ours -}} , outcome=~"TimeoutIgnored|TimedOut"}[30m])) > 0
          labels: {severity: warning}
          annotations:
            summary: A Hook's subscriber has timed out. See `interlock runs -A --all`.
        - alert: InterlockHookIsNotReady
          expr: min by (hook) (interlock_hook_ready{ {{- $ours -}} }) == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A Hook is not Ready, and may hold nothing. `kubectl get hooks -o wide` says why.
        - alert: InterlockRunWaitsLong
          expr: max by (hook) (interlock_hook_longest_wait_seconds{ {{- $ours -}} }) > {{ int .Values.alerts.longWaitMinutes }} * 60
          labels: {severity: warning}
          annotations:
            summary: A run has waited long for a Hook. See `interlock runs -A`.
        - alert: InterlockNotificationFails
          expr: max by (of) (interlock_notifications_failing{ {{- $ours -}} }) == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A Hook's target, or the history's URL, gets no notifications. Run `interlock doctor`.
        - alert: InterlockKeepsFailing
          expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total{ {{- $ours -}} }[10m])) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: One of Interlock's controllers keeps failing. Run `interlock doctor`, and read the leader's log.
{{- end }}
