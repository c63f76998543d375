apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: sveltos-clusters}
spec:
  kinds: [{group: lib.projectsveltos.io, kind: SveltosCluster}]
  pause:
    field: {path: spec.paused, value: true}
    effect: deploys no add-ons to that cluster
