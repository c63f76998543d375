# A Cluster that is built from a ClusterClass is neither created, upgraded nor torn down until two people approve.
# It takes two because Cluster API does not say who asked. With approval.allowSelf, one is enough.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: approve-clusters
spec:
  target: {group: cluster.x-k8s.io, kind: Cluster, namespace: fleet}
  events: [BeforeClusterCreate, BeforeClusterUpgrade, BeforeClusterDelete]
  approval: {}
