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
---
# What a Pod needs in order to start. The expression finds its spec in each of the kinds.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: pod-needs}
spec:
  kinds:
    - {kind: Pod}
    - {kind: ReplicationController}
    - {group: apps, kind: DaemonSet}
    - {group: apps, kind: Deployment}
    - {group: apps, kind: ReplicaSet}
    - {group: apps, kind: StatefulSet}
    - {group: batch, kind: CronJob}
    - {group: batch, kind: Job}
  references:
    - refs: |-
        [object.spec.?jobTemplate.spec.template.spec.or(object.spec.?template.spec).orValue(object.spec)].map(pod,
          [{'kind': 'ServiceAccount', 'name': pod.?serviceAccountName.orValue('')}] +
          pod.?imagePullSecrets.orValue([]).map(s, {'kind': 'Secret', 'name': s.?name.orValue('')}) +
          pod.?volumes.orValue([]).map(v, [v] + v.?projected.sources.orValue([])).flatten().map(v, [
            {'kind': 'PersistentVolumeClaim', 'name': v.?persistentVolumeClaim.claimName.orValue('')},
            {'kind': 'ConfigMap', 'name': v.?configMap.name.orValue('')},
            {'kind': 'Secret', 'name': v.?secret.secretName.or(v.?secret.name).orValue('')}]).flatten() +
          (pod.containers + pod.?initContainers.orValue([])).map(c,
            c.?envFrom.orValue([]) + c.?env.orValue([]).filter(e, has(e.valueFrom)).map(e, e.valueFrom)).flatten().map(e, [
            {'kind': 'ConfigMap', 'name': e.?configMapRef.name.or(e.?configMapKeyRef.name).orValue('')},
            {'kind': 'Secret', 'name': e.?secretRef.name.or(e.?secretKeyRef.name).orValue('')}]).flatten()
        )[0]
