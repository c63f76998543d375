apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: jobset}
spec:
  kinds: [{group: jobset.x-k8s.io, kind: JobSet}]
  stop:
    field: {path: spec.suspend, value: true}
    effect: suspends its Jobs, which deletes their Pods; Kueue undoes it while its Workload is admitted
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'Suspended' && c.status == 'True' &&
        (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.generation))
