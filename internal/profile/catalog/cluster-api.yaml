# A phase of Provisioned or Running comes before the object can be used. A failureReason or failureMessage is final in
# v1beta1; v1beta2 has neither, and sums up in Available where it has that condition.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api}
spec:
  kinds:
    - {group: cluster.x-k8s.io, kind: Cluster}
    - {group: cluster.x-k8s.io, kind: Machine}
    - {group: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane}
  ready:
    cel:
      suspended: |-
        object.spec.paused ||
        object.metadata.annotations[?'cluster.x-k8s.io/paused'].hasValue() ||
        object.status.conditions.exists(c, c.type == 'Paused' && c.status == 'True')
      failed: has(object.status.failureReason) || has(object.status.failureMessage)
      failing: |-
        object.status.phase == 'Failed' ||
        object.status.conditions.exists(c, c.type in ['Ready', 'Available'] && c.status != 'True' &&
          (c.?severity.orValue('') == 'Error' || c.?reason.orValue('') == 'InternalError'))
      ready: |-
        object.status.?phase.orValue('Running') == (object.kind == 'Cluster' ? 'Provisioned' : 'Running') &&
        object.status.conditions.exists(c, c.type in ['Ready', 'Available']) &&
        object.status.conditions.all(c,
          c.type in ['Ready', 'Available', 'TopologyReconciled'] ? c.status == 'True' :
          !(c.type in ['RollingOut', 'ScalingUp', 'ScalingDown', 'Updating'] && c.status == 'True'))
---
# Enough ready Machines do not end a rollout: all must be up to date, and the old ones gone. v1beta1 counts them in
# updatedReplicas, and v1beta2 in upToDateReplicas.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-machine-groups}
spec:
  kinds:
    - {group: cluster.x-k8s.io, kind: MachineDeployment}
  ready:
    cel:
      suspended: |-
        object.spec.paused ||
        object.metadata.annotations[?'cluster.x-k8s.io/paused'].hasValue() ||
        object.status.conditions.exists(c, c.type == 'Paused' && c.status == 'True')
      failing: object.status.phase == 'Failed'
      ready: |-
        object.status.phase == 'Running' &&
        [object.status.?replicas, object.status.?availableReplicas,
          object.status.?upToDateReplicas.or(object.status.?updatedReplicas)].all(n, n.orValue(0) == object.spec.replicas)
---
# It has counts, and no condition that sums them up.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-health-checks}
spec:
  kinds:
    - {group: cluster.x-k8s.io, kind: MachineHealthCheck}
  ready:
    cel:
      suspended: |-
        object.metadata.annotations[?'cluster.x-k8s.io/paused'].hasValue() ||
        object.status.conditions.exists(c, c.type == 'Paused' && c.status == 'True')
      failing: object.status.conditions.exists(c, c.type == 'RemediationAllowed' && c.status == 'False')
      ready: |-
        object.status.conditions.exists(c, c.type == 'RemediationAllowed' && c.status == 'True') &&
        object.status.?currentHealthy.orValue(0) == object.status.?expectedMachines.orValue(0)
