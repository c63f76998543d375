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
    # Only a new cluster is sure to have no backup running.
    freezes: [Create]
    effect: is ignored while a backup runs, so changes may still take effect
  stop:
    field: {path: spec.pause, value: true}
    effect: scales it to zero
    confirmed: |-
      object.status.state == 'paused' &&
      (!has(object.status.observedGeneration) || object.status.observedGeneration >= object.metadata.generation)
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: percona-xtradb}
spec:
  kinds: [{group: pxc.percona.com, kind: PerconaXtraDBCluster}]
  stop:
    field: {path: spec.pause, value: true}
    effect: shuts the database down
    confirmed: |-
      object.status.state == 'paused' &&
      (!has(object.status.observedGeneration) || object.status.observedGeneration >= object.metadata.generation)
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: percona-mysql}
spec:
  kinds: [{group: ps.percona.com, kind: PerconaServerMySQL}]
  stop:
    field: {path: spec.pause, value: true}
    effect: shuts the database down
