# Rook honours it from 1.20.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: rook-clusters}
spec:
  kinds: [{group: ceph.rook.io, kind: CephCluster}]
  pause:
    label: {key: ceph.rook.io/do-not-reconcile, value: "true", anyValue: true}
    onDelete: Proceeds
