# Each member cluster has its own applied flag and health. A health of Unknown means that the kind has no health check.
# The scheduler has its own observed generation, and FullyApplied may be about the clusters that it chose before.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: karmada-bindings}
spec:
  kinds:
    - {group: work.karmada.io, kind: ClusterResourceBinding}
    - {group: work.karmada.io, kind: ResourceBinding}
  ready:
    cel:
      progressing: |-
        has(object.status.schedulerObservedGeneration) && has(object.metadata.generation) &&
        object.status.schedulerObservedGeneration < object.metadata.generation
      failing: |-
        object.status.conditions.exists(c, c.type == 'Scheduled' && c.status == 'False') ||
        object.status.aggregatedStatus.exists(s, s.health == 'Unhealthy')
      ready: |-
        object.status.conditions.exists(c, c.type == 'FullyApplied' && c.status == 'True') &&
        object.status.aggregatedStatus.all(s, s.applied) &&
        object.?spec.clusters.orValue([]).all(c, object.status.aggregatedStatus.exists(s, s.clusterName == c.name))
      message: object.status.conditions.filter(c, c.type == 'Scheduled' && c.status == 'False')[0].message
---
# A binding has the same field, but Karmada copies it there from the policy.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: karmada-policies}
spec:
  kinds:
    - {group: policy.karmada.io, kind: ClusterPropagationPolicy}
    - {group: policy.karmada.io, kind: PropagationPolicy}
  pause:
    field: {path: spec.suspension.dispatching, value: true}
    effect: stops dispatching to member clusters only
