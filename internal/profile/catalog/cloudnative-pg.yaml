# Phases are sentences, and Ready stays true while a cluster hibernates or is left alone.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cloudnative-pg-clusters}
spec:
  kinds:
    - {group: postgresql.cnpg.io, kind: Cluster}
  ready:
    cel:
      suspended: |-
        object.metadata.annotations['cnpg.io/hibernation'] == 'on' ||
        object.metadata.annotations['cnpg.io/reconciliationLoop'] == 'disabled'
      failing: object.status.phase.matches('(?i)failing|unrecoverable|unable|cannot|invalid')
      ready: |-
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') &&
        object.status.phase == 'Cluster in healthy state' &&
        object.status.readyInstances == object.spec.instances
      message: |-
        object.status.phase + ': ' + object.status.phaseReason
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
      suspended: object.spec.suspend
      ready: "true"
