# AWS Controllers for Kubernetes have no pause. This is the nearest, and needs their ReadOnlyResources gate, which is on by default.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: aws-controllers}
spec:
  kinds: [{group: "*.services.k8s.aws", kind: "*"}]
  pause:
    annotation: {key: services.k8s.aws/read-only, value: "true"}
    effect: stops writes to AWS, from its next reconcile; it still reads
    onDelete: Orphans
