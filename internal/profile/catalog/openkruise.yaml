# A partition keeps Pods on the old revision until someone lowers it. So a rollout that has reached it, with its Pods
# available, is Suspended. A count of zero may be left out.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openkruise-daemon-sets}
spec:
  kinds: [{group: apps.kruise.io, kind: DaemonSet}]
  ready:
    cel:
      suspended: |-
        object.spec.updateStrategy.rollingUpdate.paused ||
        object.status.observedGeneration == object.metadata.generation &&
        [object.status.desiredNumberScheduled].all(n, [object.spec.updateStrategy.rollingUpdate.partition].all(p,
          object.status.numberAvailable >= n && object.status.?updatedNumberScheduled.orValue(0) < n &&
          object.status.?updatedNumberScheduled.orValue(0) >= n - (type(p) == string ? (int(p.replace('%', '')) * n + 99) / 100 : p)))
      ready: |-
        has(object.status.observedGeneration) &&
        object.status.?numberAvailable.orValue(0) >= object.status.desiredNumberScheduled &&
        (object.?spec.updateStrategy.type.orValue('') == 'OnDelete' ||
          object.status.?updatedNumberScheduled.orValue(0) >= object.status.desiredNumberScheduled)
---
# It counts the Pods that it is injected into, and there may be none. With NotUpdate, only new Pods get a new sidecar.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openkruise-sidecar-sets}
spec:
  kinds: [{group: apps.kruise.io, kind: SidecarSet}]
  ready:
    cel:
      suspended: |-
        object.spec.updateStrategy.paused || object.spec.injectionStrategy.paused ||
        object.status.observedGeneration == object.metadata.generation &&
        [object.status.matchedPods].all(n, [object.spec.updateStrategy.partition].all(p,
          object.status.readyPods >= n && object.status.updatedPods < n &&
          object.status.updatedPods >= n - (type(p) == string ? (int(p.replace('%', '')) * n + 99) / 100 : p)))
      ready: |-
        has(object.status.observedGeneration) && object.status.readyPods >= object.status.matchedPods &&
        (object.?spec.updateStrategy.type.orValue('') == 'NotUpdate' ||
          object.status.?updatedReadyPods.orValue(0) >= object.status.matchedPods)
---
# The controller works out expectedUpdatedReplicas from the partition.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openkruise-clone-sets}
spec:
  kinds: [{group: apps.kruise.io, kind: CloneSet}]
  ready:
    cel:
      suspended: |-
        object.spec.updateStrategy.paused || object.spec.updateStrategy.rollingUpdate.paused ||
        object.status.observedGeneration == object.metadata.generation &&
        object.status.availableReplicas >= object.spec.replicas && object.status.updatedReplicas < object.spec.replicas &&
        object.status.updatedReplicas >= object.status.?expectedUpdatedReplicas.orValue(object.spec.replicas)
      failing: |-
        object.status.conditions.exists(c, c.type in ['FailedScale', 'FailedUpdate'] && c.status == 'True' ||
          c.type == 'Progressing' && c.reason == 'ProgressDeadlineExceeded')
      ready: |-
        has(object.status.observedGeneration) &&
        [object.status.replicas, object.status.?updatedReadyReplicas.orValue(0), object.status.?availableReplicas.orValue(object.status.replicas)]
          .all(n, n == object.spec.?replicas.orValue(1))
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openkruise-stateful-sets}
spec:
  kinds: [{group: apps.kruise.io, kind: StatefulSet}]
  ready:
    cel:
      suspended: |-
        object.spec.updateStrategy.rollingUpdate.paused ||
        object.status.observedGeneration == object.metadata.generation &&
        object.status.availableReplicas >= object.spec.replicas && object.status.updatedReplicas < object.spec.replicas &&
        object.status.updatedReplicas >= object.spec.replicas - object.spec.updateStrategy.rollingUpdate.partition
      failing: object.status.conditions.exists(c, c.type in ['FailedCreatePod', 'FailedUpdatePod'] && c.status == 'True')
      ready: |-
        has(object.status.observedGeneration) &&
        [object.status.replicas, object.status.availableReplicas].all(n, n == object.spec.?replicas.orValue(1)) &&
        (object.?spec.updateStrategy.type.orValue('') == 'OnDelete' || object.status.updatedReplicas == object.status.replicas)
---
# Like a CronJob, it is in effect without a run. Its controller writes the type of its jobs when it first sees it.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openkruise-cron-jobs}
spec:
  kinds: [{group: apps.kruise.io, kind: AdvancedCronJob}]
  ready:
    cel:
      suspended: object.spec.paused
      ready: object.status.type != ''
