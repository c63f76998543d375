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
      suspended: object.status.conditions.exists(c, c.type == 'Paused' && c.status == 'True')
      failing: object.status.conditions.exists(c, c.type == 'RemediationAllowed' && c.status == 'False')
      ready: |-
        object.status.conditions.exists(c, c.type == 'RemediationAllowed' && c.status == 'True') &&
        object.status.?currentHealthy.orValue(0) == object.status.?expectedMachines.orValue(0)
---
# The annotation would stop only the controller of the Cluster itself. v1beta1 has the Paused condition under status.v1beta2.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-clusters}
spec:
  kinds: [{group: cluster.x-k8s.io, kind: Cluster}]
  pause:
    field: {path: spec.paused, value: true}
    effect: stops the controllers of all the Cluster's objects
    confirmed: |-
      object.status.?v1beta2.orValue(object.status).conditions.exists(c,
        c.type == 'Paused' && c.status == 'True' && c.observedGeneration >= object.metadata.generation)
    onDelete: Waits
  children:
    - labels: "{'cluster.x-k8s.io/cluster-name': object.metadata.name}"
    - refs: "[object.spec.infrastructureRef]"
    - refs: "[object.spec.controlPlaneRef]"
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-machines}
spec:
  kinds: [{group: cluster.x-k8s.io, kind: Machine}]
  children:
    - refs: "[object.spec.infrastructureRef]"
    - refs: "[object.spec.bootstrap.configRef]"
  points:
    - name: PreDrain
      annotationPrefix: pre-drain.delete.hook.machine.cluster.x-k8s.io
      reached: object.status.?v1beta2.orValue(object.status).conditions.exists(c, c.type == 'Deleting' && c.reason == 'WaitingForPreDrainHook')
    - name: PreTerminate
      annotationPrefix: pre-terminate.delete.hook.machine.cluster.x-k8s.io
      reached: object.status.?v1beta2.orValue(object.status).conditions.exists(c, c.type == 'Deleting' && c.reason == 'WaitingForPreTerminateHook')
---
# The annotation stops one object's controller, and passes to no child. The kinds that are left out are records, or tools' own,
# and would never acknowledge it. A provider need not set a Paused condition, nor give it an observedGeneration.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-objects}
spec:
  kinds:
    - {group: cluster.x-k8s.io, kind: "*"}
    - {group: "*.cluster.x-k8s.io", kind: "*"}
  pause:
    annotation: {key: cluster.x-k8s.io/paused, value: "true", anyValue: true}
    when: |-
      !object.kind.endsWith('Template') && !object.kind.endsWith('Identity') &&
      !(object.kind in ['ClusterResourceSetBinding', 'IPAddress', 'MachineDrainRule']) &&
      !object.apiVersion.matches('^(clusterctl|operator)[.]')
    confirmed: |-
      [(object.?status.v1beta2.conditions.orValue([]) + object.?status.conditions.orValue([])).filter(c, c.type == 'Paused')].all(paused,
        size(paused) == 0 ?
          !object.apiVersion.startsWith('cluster.x-k8s.io/') && !(object.kind in ['ClusterResourceSet', 'KubeadmConfig', 'KubeadmControlPlane']) :
          paused[0].status == 'True' && paused[0].?observedGeneration.orValue(object.metadata.generation) >= object.metadata.generation)
    onDelete: Waits
---
# These set no Paused condition. They drop block-move once they have set their children's policy to skip. That must come first:
# if we had set it, they would save skip as the policy to put back.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-azure}
spec:
  kinds:
    - {group: infrastructure.cluster.x-k8s.io, kind: AzureASOManagedCluster}
    - {group: infrastructure.cluster.x-k8s.io, kind: AzureASOManagedControlPlane}
    - {group: infrastructure.cluster.x-k8s.io, kind: AzureASOManagedMachinePool}
    - {group: infrastructure.cluster.x-k8s.io, kind: AzureCluster}
    - {group: infrastructure.cluster.x-k8s.io, kind: AzureMachine}
    - {group: infrastructure.cluster.x-k8s.io, kind: AzureMachinePool}
    - {group: infrastructure.cluster.x-k8s.io, kind: AzureManagedControlPlane}
    - {group: infrastructure.cluster.x-k8s.io, kind: AzureManagedMachinePool}
  pause:
    annotation: {key: cluster.x-k8s.io/paused, value: "true", anyValue: true}
    effect: passes the pause on to its Azure Service Operator objects
    confirmed: |-
      !object.metadata.?annotations['clusterctl.cluster.x-k8s.io/block-move'].hasValue()
    onDelete: Waits
---
# These never carry block-move, so its absence shows nothing.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-azure-parts}
spec:
  kinds:
    - {group: infrastructure.cluster.x-k8s.io, kind: AzureMachinePoolMachine}
    - {group: infrastructure.cluster.x-k8s.io, kind: AzureManagedCluster}
  pause:
    annotation: {key: cluster.x-k8s.io/paused, value: "true", anyValue: true}
    onDelete: Waits
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-cluster-needs}
spec:
  kinds: [{group: cluster.x-k8s.io, kind: Cluster}]
  references:
    - refs: |-
        [{'group': 'cluster.x-k8s.io', 'kind': 'ClusterClass',
          'name': object.spec.topology.?classRef.name.or(object.spec.topology.?class).orValue(''),
          'namespace': object.spec.topology.?classRef[?'namespace'].or(object.spec.topology.?classNamespace).orValue('')}]
    # A user's own certificates may have neither owner nor label.
    - refs: "['ca', 'etcd', 'proxy', 'sa', 'kubeconfig', 'apiserver-etcd-client'].map(purpose, {'kind': 'Secret', 'name': object.metadata.name + '-' + purpose})"
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-machine-needs}
spec:
  kinds:
    - {group: cluster.x-k8s.io, kind: Machine}
    - {group: cluster.x-k8s.io, kind: MachineDeployment}
    - {group: cluster.x-k8s.io, kind: MachinePool}
    - {group: cluster.x-k8s.io, kind: MachineSet}
  references:
    - refs: "[object.spec.template.spec.infrastructureRef]"
    - refs: "[object.spec.template.spec.bootstrap.configRef]"
    - refs: "[{'kind': 'Secret', 'name': object.spec.?template.spec.orValue(object.spec).bootstrap.dataSecretName}]"
---
# v1beta1 has ref where v1beta2 has templateRef, and a template level in its workers.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-class-needs}
spec:
  kinds: [{group: cluster.x-k8s.io, kind: ClusterClass}]
  references:
    - refs: |-
        ([?object.spec.?infrastructure, ?object.spec.?controlPlane, ?object.spec.?controlPlane.machineInfrastructure] +
          (object.spec.?workers.machineDeployments.orValue([]) + object.spec.?workers.machinePools.orValue([])).
            map(w, w.?template.orValue(w)).map(w, [?w.?bootstrap, ?w.?infrastructure]).flatten()
        ).map(part, [?part.?templateRef, ?part.?ref]).flatten()
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-resource-set-needs}
spec:
  kinds: [{group: addons.cluster.x-k8s.io, kind: ClusterResourceSet}]
  references:
    - refs: object.spec.resources
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-health-check-needs}
spec:
  kinds: [{group: cluster.x-k8s.io, kind: MachineHealthCheck}]
  references:
    - refs: "[?object.spec.?remediation.templateRef, ?object.spec.?remediationTemplate]"
