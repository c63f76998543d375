apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: fleets}
spec:
  kinds: [{group: example.com, kind: Fleet}]
  pause:
    field: {path: spec.paused, value: true}
    onDelete: Waits
  references:
    - refs: "[{'kind': 'Secret', 'name': object.spec.credentials}]"
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: ships}
spec:
  kinds: [{group: example.com, kind: Ship}]
  pause:
    annotation: {key: example.com/paused, value: "true"}
    confirmed: "!object.status.?sailing.orValue(false)"
    onDelete: Proceeds
  move:
    refuseWhen: object.?spec.sinks.orValue(false)
    message: it sinks
---
# Cluster API does not run here, so nothing would acknowledge the catalogue's switch.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: clusters}
spec:
  kinds: [{group: cluster.x-k8s.io, kind: Cluster}]
  pause:
    field: {path: spec.paused, value: true}
    onDelete: Waits
