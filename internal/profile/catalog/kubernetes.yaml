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
          [{'kind': 'ServiceAccount', 'name': pod.?serviceAccountName.or(pod.?serviceAccount).orValue('default')},
            {'group': 'scheduling.k8s.io', 'kind': 'PriorityClass', 'name': pod.?priorityClassName.orValue('')},
            {'group': 'scheduling.k8s.io', 'kind': 'PodGroup', 'name': pod.?schedulingGroup.podGroupName.orValue('')},
            {'group': 'node.k8s.io', 'kind': 'RuntimeClass', 'name': pod.?runtimeClassName.orValue('')},
            {'kind': 'Node', 'name': object.kind == 'Pod' ? '' : pod.?nodeName.orValue('')}] +
          pod.?imagePullSecrets.orValue([]).map(s, {'kind': 'Secret', 'name': s.?name.orValue('')}) +
          pod.?resourceClaims.orValue([]).map(c, [
            {'group': 'resource.k8s.io', 'kind': 'ResourceClaim', 'name': c.?resourceClaimName.orValue('')},
            {'group': 'resource.k8s.io', 'kind': 'ResourceClaimTemplate', 'name': c.?resourceClaimTemplateName.orValue('')}]).flatten() +
          pod.?volumes.orValue([]).map(v, [v] + v.?projected.sources.orValue([])).flatten().map(v, [
            {'kind': 'PersistentVolumeClaim', 'name': v.?persistentVolumeClaim.claimName.orValue('')},
            {'kind': 'ConfigMap', 'name': v.?configMap.name.orValue('')},
            {'kind': 'Secret', 'name': v.?secret.secretName.or(v.?secret.name).or(v.?azureFile.secretName).or(v.?csi.nodePublishSecretRef.name).orValue('')},
            {'kind': 'Endpoints', 'name': v.?glusterfs.endpoints.orValue('')},
            {'group': 'storage.k8s.io', 'kind': 'CSIDriver', 'name': v.?csi.driver.orValue('')},
            {'group': 'certificates.k8s.io', 'kind': 'ClusterTrustBundle', 'name': v.?clusterTrustBundle.name.orValue('')}] +
            [?v.?cephfs, ?v.?cinder, ?v.?flexVolume, ?v.?iscsi, ?v.?rbd, ?v.?scaleIO, ?v.?storageos].map(source,
              {'kind': 'Secret', 'name': source.?secretRef.name.orValue('')}) +
            [?v.?ephemeral.volumeClaimTemplate.spec].map(claim, [
              {'group': 'storage.k8s.io', 'kind': 'StorageClass', 'name': claim.?storageClassName.orValue('')},
              {'group': 'storage.k8s.io', 'kind': 'VolumeAttributesClass', 'name': claim.?volumeAttributesClassName.orValue('')},
              {'kind': 'PersistentVolume', 'name': claim.?volumeName.orValue('')},
              ?claim.?dataSourceRef.or(claim.?dataSource)]).flatten()).flatten()
        )[0]
    - refs: |-
        [object.spec.?jobTemplate.spec.template.spec.or(object.spec.?template.spec).orValue(object.spec)].map(pod,
          [pod] + pod.?containers.orValue([]) + pod.?initContainers.orValue([]))[0].map(c,
            (c.?envFrom.orValue([]) + c.?env.orValue([]).filter(e, has(e.valueFrom)).map(e, e.valueFrom)).map(e, [
              {'kind': 'ConfigMap', 'name': e.?configMapRef.name.or(e.?configMapKeyRef.name).orValue('')},
              {'kind': 'Secret', 'name': e.?secretRef.name.or(e.?secretKeyRef.name).orValue('')}]).flatten() +
            [{'group': 'windows.k8s.io', 'kind': 'GMSACredentialSpec', 'name': c.?securityContext.windowsOptions.gmsaCredentialSpecName.orValue('')}]
        ).flatten()
    - refs: "[{'kind': 'Service', 'name': object.spec.serviceName}]"
    - refs: |-
        object.spec.?jobTemplate.spec.orValue(object.spec).scheduling.resourceClaims.map(c, [
          {'group': 'resource.k8s.io', 'kind': 'ResourceClaim', 'name': c.?resourceClaimName.orValue('')},
          {'group': 'resource.k8s.io', 'kind': 'ResourceClaimTemplate', 'name': c.?resourceClaimTemplateName.orValue('')}]).flatten()
---
# The Secrets that are left out were generated for the account, and are good only in its cluster.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: service-account-needs}
spec:
  kinds: [{kind: ServiceAccount}]
  references:
    - refs: |-
        (object.?imagePullSecrets.orValue([]) + object.?secrets.orValue([])).map(s, s.?name.orValue('')).filter(name,
          !(name.startsWith(object.metadata.name + '-') && name.matches('-(token|dockercfg)-[bcdfghj-np-tv-xz24-9]{5}$'))
        ).map(name, {'kind': 'Secret', 'name': name})
---
# Without a selector, nothing makes a Service's endpoints again. The API server deletes the Endpoints with the Service.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: services}
spec:
  kinds: [{kind: Service}]
  children:
    - &endpoints
      refs: "has(object.spec.selector) ? [] : [{'kind': 'Endpoints', 'name': object.metadata.name}]"
    # One with a selector may have hand-written slices too.
    - labels: "{'kubernetes.io/service-name': object.metadata.name}"
      kinds: [{group: discovery.k8s.io, kind: EndpointSlice}]
  references:
    - *endpoints
    - labels: "has(object.spec.selector) ? {} : {'kubernetes.io/service-name': object.metadata.name}"
      kinds: [{group: discovery.k8s.io, kind: EndpointSlice}]
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: ingress-needs}
spec:
  kinds:
    - {group: networking.k8s.io, kind: Ingress}
    - {group: networking.k8s.io, kind: IngressClass}
  references:
    - refs: "[{'group': 'networking.k8s.io', 'kind': 'IngressClass', 'name': object.spec.ingressClassName}]"
    - refs: "object.spec.tls.map(t, {'kind': 'Secret', 'name': t.?secretName.orValue('')})"
    - refs: |-
        ([?object.spec.?defaultBackend] + object.spec.?rules.orValue([]).map(r, r.?http.paths.orValue([])).flatten().map(p, p.backend)).map(b,
          b.?resource.orValue({'kind': 'Service', 'name': b.?service.name.orValue('')}))
    - refs: "[object.spec.parameters].map(p, {'group': p.?apiGroup.orValue(''), 'kind': p.kind, 'name': p.name, 'namespace': p[?'namespace'].orValue('')})"
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: role-binding-needs}
spec:
  kinds:
    - {group: rbac.authorization.k8s.io, kind: ClusterRoleBinding}
    - {group: rbac.authorization.k8s.io, kind: RoleBinding}
  references:
    - refs: "[object.roleRef]"
    - refs: object.subjects.filter(s, s.kind == 'ServiceAccount')
---
# The object that a metric describes may be any, and is only measured.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: autoscaler-needs}
spec:
  kinds: [{group: autoscaling, kind: HorizontalPodAutoscaler}]
  references:
    - refs: "[object.spec.scaleTargetRef]"
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: device-needs}
spec:
  kinds:
    - {group: resource.k8s.io, kind: ResourceClaim}
    - {group: resource.k8s.io, kind: ResourceClaimTemplate}
  references:
    - refs: |-
        object.spec.?spec.orValue(object.spec).devices.requests.map(r, [r, ?r.?exactly] + r.?firstAvailable.orValue([])).flatten().map(r,
          {'group': 'resource.k8s.io', 'kind': 'DeviceClass', 'name': r.?deviceClassName.orValue('')})
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: pod-group-needs}
spec:
  kinds:
    - {group: scheduling.k8s.io, kind: PodGroup}
    - {group: scheduling.k8s.io, kind: Workload}
  references:
    - refs: |-
        ([object.spec] + object.spec.?podGroupTemplates.orValue([])).map(g, [
          {'group': 'scheduling.k8s.io', 'kind': 'Workload', 'name': g.?workloadRef.workloadName.orValue('')},
          {'group': 'scheduling.k8s.io', 'kind': 'CompositePodGroup', 'name': g.?parentCompositePodGroupName.orValue('')},
          {'group': 'scheduling.k8s.io', 'kind': 'PriorityClass', 'name': g.?priorityClassName.orValue('')}] +
          g.?resourceClaims.orValue([]).map(c, [
            {'group': 'resource.k8s.io', 'kind': 'ResourceClaim', 'name': c.?resourceClaimName.orValue('')},
            {'group': 'resource.k8s.io', 'kind': 'ResourceClaimTemplate', 'name': c.?resourceClaimTemplateName.orValue('')}]).flatten()).flatten()
---
# What the API server calls or reads on behalf of these. A policy binding's parameters are found by the move itself,
# since only the policy gives their kind.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: api-server-needs}
spec:
  kinds:
    - {group: admissionregistration.k8s.io, kind: MutatingAdmissionPolicyBinding}
    - {group: admissionregistration.k8s.io, kind: MutatingWebhookConfiguration}
    - {group: admissionregistration.k8s.io, kind: ValidatingAdmissionPolicyBinding}
    - {group: admissionregistration.k8s.io, kind: ValidatingWebhookConfiguration}
    - {group: apiregistration.k8s.io, kind: APIService}
    - {group: flowcontrol.apiserver.k8s.io, kind: FlowSchema}
  references:
    - refs: |-
        (object.?webhooks.orValue([]).map(w, [?w.clientConfig.?service]).flatten() + [?object.?spec.service]).filter(s, s != null).map(s,
          {'kind': 'Service', 'name': s.name, 'namespace': s['namespace']})
    - refs: "[{'group': 'admissionregistration.k8s.io', 'kind': object.kind.replace('Binding', ''), 'name': object.spec.policyName}]"
    - refs: "[{'group': 'flowcontrol.apiserver.k8s.io', 'kind': 'PriorityLevelConfiguration', 'name': object.spec.priorityLevelConfiguration.name}]"
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-records}
spec:
  kinds:
    - {group: certificates.k8s.io, kind: PodCertificateRequest}
    - {group: networking.k8s.io, kind: IPAddress}
    - {group: resource.k8s.io, kind: ResourceSlice}
    - {group: storage.k8s.io, kind: CSINode}
    - {group: storage.k8s.io, kind: CSIStorageCapacity}
    - {group: storage.k8s.io, kind: VolumeAttachment}
  move:
    refuseWhen: "true"
    message: it describes the source's own Nodes, Pods or addresses; leave it out, and the target makes its own
