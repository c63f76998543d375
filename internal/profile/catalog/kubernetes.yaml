apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: deployments}
spec:
  kinds: [{group: apps, kind: Deployment}]
  pause:
    field: {path: spec.paused, value: true}
    freezes: [Create, Update]
    effect: stops rollouts only; it still scales, and replaces Pods
    # Its DeploymentPaused condition is not written without a progress deadline, nor after one has passed.
    confirmed: object.status.observedGeneration >= object.metadata.generation
    onDelete: Proceeds
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cron-jobs}
spec:
  kinds: [{group: batch, kind: CronJob}]
  pause:
    field: {path: spec.suspend, value: true}
    effect: starts no new Jobs; a missed one may start on resume
    onDelete: Proceeds
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: jobs}
spec:
  kinds: [{group: batch, kind: Job}]
  stop:
    field: {path: spec.suspend, value: true}
    when: "!object.?status.conditions.orValue([]).exists(c, c.type in ['Complete', 'Failed'] && c.status == 'True')"
    effect: deletes its running Pods
    confirmed: object.status.conditions.exists(c, c.type == 'Suspended' && c.status == 'True')
    onDelete: Proceeds
