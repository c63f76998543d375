# Admitted is all that a router says, and it names the host that it says it of.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openshift-routes}
spec:
  kinds:
    - {group: route.openshift.io, kind: Route}
  ready:
    cel:
      progressing: |-
        object.?spec.host.orValue('') != '' && !object.status.ingress.exists(i, i.?host.orValue(object.spec.host) == object.spec.host)
      failing: object.status.ingress.exists(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'False'))
      ready: |-
        size(object.status.ingress) > 0 &&
        object.status.ingress.all(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'True'))
---
# Available may be about the old Pods. Only Progressing says that the rollout has ended, or has been given up.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openshift-deployment-configs}
spec:
  kinds:
    - {group: apps.openshift.io, kind: DeploymentConfig}
  ready:
    cel:
      suspended: object.spec.paused
      failed: |-
        object.status.conditions.exists(c, c.type == 'Progressing' && c.status == 'False' && c.reason == 'ProgressDeadlineExceeded')
      ready: |-
        object.status.conditions.exists(c, c.type == 'Progressing' && c.status == 'True' && c.reason == 'NewReplicationControllerAvailable') &&
        object.status.?availableReplicas.orValue(0) == object.spec.replicas
  pause:
    field: {path: spec.paused, value: true}
    freezes: [Create, Update]
    effect: stops rollouts only; it still scales, and replaces Pods
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openshift-machine-config-pools}
spec:
  kinds: [{group: machineconfiguration.openshift.io, kind: MachineConfigPool}]
  pause:
    field: {path: spec.paused, value: true}
    freezes: [Create, Update]
    effect: stops rollouts only
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openshift-hive}
spec:
  kinds: [{group: hive.openshift.io, kind: ClusterDeployment}]
  pause:
    annotation: {key: hive.openshift.io/reconcile-pause, value: "true"}
    effect: a ClusterPool may still delete it
    onDelete: Waits
  stop:
    field: {path: spec.powerState, value: Hibernating}
    effect: stops the cluster's machines
    confirmed: object.status.powerState == 'Hibernating'
---
# The field is text, since it may also hold a time.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openshift-hypershift}
spec:
  kinds:
    - {group: hypershift.openshift.io, kind: HostedCluster}
    - {group: hypershift.openshift.io, kind: NodePool}
  pause:
    field: {path: spec.pausedUntil, value: "true"}
    effect: a HostedCluster passes the pause on to its control plane and Cluster
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'ReconciliationActive' && c.status == 'False' && c.reason == 'ReconciliationPaused' &&
        (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.generation))
    onDelete: Proceeds
