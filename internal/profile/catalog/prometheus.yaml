# Configuration that the Prometheus operator reads. Status is optional and off by default.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: prometheus-configuration}
spec:
  kinds:
    - {group: monitoring.coreos.com, kind: AlertmanagerConfig}
    - {group: monitoring.coreos.com, kind: PodMonitor}
    - {group: monitoring.coreos.com, kind: Probe}
    - {group: monitoring.coreos.com, kind: PrometheusRule}
    - {group: monitoring.coreos.com, kind: ScrapeConfig}
    - {group: monitoring.coreos.com, kind: ServiceMonitor}
  ready:
    cel:
      ready: "true"
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: prometheus-servers}
spec:
  kinds:
    - {group: monitoring.coreos.com, kind: Alertmanager}
    - {group: monitoring.coreos.com, kind: Prometheus}
    - {group: monitoring.coreos.com, kind: PrometheusAgent}
    - {group: monitoring.coreos.com, kind: ThanosRuler}
  pause:
    field: {path: spec.paused, value: true}
    confirmed: |-
      object.status.paused && object.status.conditions.exists(c, c.observedGeneration >= object.metadata.generation)
    onDelete: Proceeds
