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
