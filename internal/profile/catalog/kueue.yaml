apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: kueue-cluster-queues}
spec:
  kinds: [{group: kueue.x-k8s.io, kind: ClusterQueue}]
  pause:
    field: {path: spec.stopPolicy, value: Hold}
    effect: admits no new Workloads
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'Active' && c.status == 'False' && c.reason == 'Stopped' &&
        (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.generation))
  stop:
    field: {path: spec.stopPolicy, value: HoldAndDrain}
    effect: evicts its Workloads
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'Active' && c.status == 'False' && c.reason == 'Stopped' &&
        (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.generation))
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: kueue-local-queues}
spec:
  kinds: [{group: kueue.x-k8s.io, kind: LocalQueue}]
  pause:
    field: {path: spec.stopPolicy, value: Hold}
    effect: admits no new Workloads
  stop:
    field: {path: spec.stopPolicy, value: HoldAndDrain}
    effect: evicts its Workloads
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: kueue-workloads}
spec:
  kinds: [{group: kueue.x-k8s.io, kind: Workload}]
  stop:
    field: {path: spec.active, value: false}
    effect: evicts it
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'Evicted' && c.status == 'True' && c.reason == 'Deactivated' &&
        (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.generation))
