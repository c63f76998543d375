apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: rook-clusters}
spec:
  kinds: [{group: ceph.rook.io, kind: CephCluster}]
  pause:
    label: {key: ceph.rook.io/do-not-reconcile, value: "true", anyValue: true}
    effect: needs Rook 1.20
    onDelete: Proceeds
