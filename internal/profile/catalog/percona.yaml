# Percona's spec.pause shuts the database down.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: percona-mongodb}
spec:
  kinds: [{group: psmdb.percona.com, kind: PerconaServerMongoDB}]
  stop:
    field: {path: spec.pause, value: true}
    effect: deletes its Pods, once backups have ended
    confirmed: |-
      object.status.state == 'paused' &&
      (!has(object.status.observedGeneration) || object.status.observedGeneration >= object.metadata.generation)
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: percona-postgresql}
spec:
  kinds: [{group: pgv2.percona.com, kind: PerconaPGCluster}]
  pause:
    field: {path: spec.unmanaged, value: true}
  stop:
    field: {path: spec.pause, value: true}
    effect: scales it to zero
    confirmed: |-
      object.status.state == 'paused' &&
      (!has(object.status.observedGeneration) || object.status.observedGeneration >= object.metadata.generation)
