# AWS Controllers for Kubernetes have no pause. This is the nearest.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: aws-controllers}
spec:
  kinds: [{group: "*.services.k8s.aws", kind: "*"}]
  pause:
    annotation: {key: services.k8s.aws/read-only, value: "true"}
    effect: stops writes to AWS, unless the feature gate ReadOnlyResources is off; it still reads
    onDelete: Orphans
    # They watch only the generation, which an annotation does not raise.
    onResume:
      message: its controller may not notice a resume for up to 10 hours; change its spec or restart the controller to end that
