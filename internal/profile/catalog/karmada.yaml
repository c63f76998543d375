# Each member cluster has its own applied flag and health. A health of Unknown means that the kind has no health check.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: karmada-bindings}
spec:
  kinds:
    - {group: work.karmada.io, kind: ClusterResourceBinding}
    - {group: work.karmada.io, kind: ResourceBinding}
  ready:
    cel:
      failing: |-
        object.status.conditions.exists(c, c.type == 'Scheduled' && c.status == 'False') ||
        object.status.aggregatedStatus.exists(s, s.health == 'Unhealthy')
      ready: |-
        object.status.conditions.exists(c, c.type == 'FullyApplied' && c.status == 'True') &&
        object.status.aggregatedStatus.all(s, s.applied)
