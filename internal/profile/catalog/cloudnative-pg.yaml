# Phases are sentences, and Ready stays true while a cluster hibernates. There is no observedGeneration, so only the
# image and the count of instances show that status is about an older spec.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cloudnative-pg-clusters}
spec:
  kinds:
    - {group: postgresql.cnpg.io, kind: Cluster}
  ready:
    cel:
      suspended: object.metadata.annotations['cnpg.io/hibernation'] == 'on'
      progressing: has(object.spec.imageName) && object.status.?image.orValue(object.spec.imageName) != object.spec.imageName
      failing: object.status.phase.matches('(?i)failing|unrecoverable|unable|cannot|invalid')
      ready: |-
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') &&
        object.status.phase == 'Cluster in healthy state' &&
        object.status.readyInstances == object.spec.instances
      message: |-
        has(object.spec.imageName) && has(object.status.image) && object.status.image != object.spec.imageName ?
          'status is about the image ' + object.status.image + ', and the spec has ' + object.spec.imageName :
          object.status.phase + ': ' + object.status.phaseReason
  pause:
    annotation: {key: cnpg.io/reconciliationLoop, value: disabled}
    effect: stops self-healing too
    onDelete: Proceeds
  stop:
    annotation: {key: cnpg.io/hibernation, value: "on"}
    effect: deletes its Pods, and keeps their volumes
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'cnpg.io/hibernation' && c.status == 'True' && c.reason == 'Hibernated')
---
# A Backup runs once: running is not done, and a failure is final.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cloudnative-pg-backups}
spec:
  kinds:
    - {group: postgresql.cnpg.io, kind: Backup}
  ready:
    cel:
      failed: object.status.phase == 'failed'
      ready: object.status.phase == 'completed'
      message: object.status.error
  pause:
    annotation: {key: cnpg.io/reconciliationLoop, value: disabled}
---
# Like a CronJob, it is in effect once it exists.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cloudnative-pg-schedules}
spec:
  kinds:
    - {group: postgresql.cnpg.io, kind: ScheduledBackup}
  ready:
    cel:
      ready: "true"
  pause:
    field: {path: spec.suspend, value: true}
    effect: starts no new Backups
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cloudnative-pg-poolers}
spec:
  kinds: [{group: postgresql.cnpg.io, kind: Pooler}]
  stop:
    field: {path: spec.pgbouncer.paused, value: true}
    effect: makes clients' queries wait
