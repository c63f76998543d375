apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: fleet}
spec:
  kinds:
    - {group: fleet.cattle.io, kind: Bundle}
    - {group: fleet.cattle.io, kind: Cluster}
    - {group: fleet.cattle.io, kind: GitRepo}
  pause:
    field: {path: spec.paused, value: true}
    effect: stops rollouts and the correction of drift
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: fleet-moves}
spec:
  kinds: [{group: fleet.cattle.io, kind: Cluster}]
  move:
    refuseWhen: "true"
    message: its removal would delete the cluster's namespace and BundleDeployments, even while it is paused; register the cluster at the target instead
