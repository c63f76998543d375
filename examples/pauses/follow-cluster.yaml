# Passes a Cluster's pause on to the Azure Service Operator objects under it.
apiVersion: interlock.dev/v1alpha1
kind: Pause
metadata:
  name: follow-cluster-pause
spec:
  target:
    group: cluster.x-k8s.io
    kind: Cluster
    when: object.spec.?paused.orValue(false)
  scope: Descendants
  kinds: [{group: "*.azure.com", kind: "*"}]
  blockMove: true
  reason: its Cluster is paused
