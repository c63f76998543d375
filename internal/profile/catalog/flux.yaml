# A repository of type oci is only an address, and gets no status. Flux's other sources follow the conventions.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: flux-helm-repositories}
spec:
  kinds:
    - {group: source.toolkit.fluxcd.io, kind: HelmRepository}
  ready:
    cel:
      failed: object.status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')
      failing: object.status.conditions.exists(c, c.type == 'FetchFailed' && c.status == 'True')
      ready: |-
        object.spec.?type.orValue('') == 'oci' ||
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') &&
        !object.status.conditions.exists(c, c.type == 'Reconciling' && c.status == 'True')
---
# These have had no status since v1beta3, which cannot be told offline.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: flux-notifications}
spec:
  kinds:
    - {group: notification.toolkit.fluxcd.io, kind: Alert}
    - {group: notification.toolkit.fluxcd.io, kind: Provider}
  ready:
    cel:
      ready: |-
        !(object.apiVersion.endsWith('/v1beta1') || object.apiVersion.endsWith('/v1beta2')) ||
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  pause:
    field: {path: spec.suspend, value: true}
    effect: its alerts are not sent
---
# An id is NAMESPACE_NAME_GROUP_KIND, in which parts may be empty and a name has "__" for ":". With spec.kubeConfig, the
# objects are in another cluster.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: flux-kustomizations}
spec:
  kinds: [{group: kustomize.toolkit.fluxcd.io, kind: Kustomization}]
  pause:
    field: {path: spec.suspend, value: true}
    onDelete: Orphans
  children:
    - refs: |-
        has(object.spec.kubeConfig) ? [] : object.status.inventory.entries.map(e, e.id.split('_')).map(p, {
          'namespace': p[0], 'group': p[size(p) - 2], 'kind': p[size(p) - 1],
          'name': size(p) == 4 ? p[1] : p.slice(1, size(p) - 2).join('_').replace('__', ':')})
  release:
    memberLabel: kustomize.toolkit.fluxcd.io/name
    owner: |-
      {'namespace': member.metadata.labels['kustomize.toolkit.fluxcd.io/namespace'], 'name': member.metadata.labels['kustomize.toolkit.fluxcd.io/name']}
    revision: object.status.lastAttemptedRevision
    applied: object.status.lastAppliedRevision == object.status.lastAttemptedRevision && object.status.observedGeneration == object.metadata.generation
    applier: |-
      'system:serviceaccount:' + (has(object.spec.serviceAccountName) ? object.metadata.namespace + ':' + object.spec.serviceAccountName : 'flux-system:kustomize-controller')
    retry: {key: reconcile.fluxcd.io/requestedAt}
---
# Its inventory is as a Kustomization's. Before helm-controller 1.5 there is none, and only labels tell.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: flux-helm-releases}
spec:
  kinds: [{group: helm.toolkit.fluxcd.io, kind: HelmRelease}]
  pause:
    field: {path: spec.suspend, value: true}
    onDelete: Orphans
  children:
    - refs: |-
        has(object.spec.kubeConfig) ? [] : object.status.inventory.entries.map(e, e.id.split('_')).map(p, {
          'namespace': p[0], 'group': p[size(p) - 2], 'kind': p[size(p) - 1],
          'name': size(p) == 4 ? p[1] : p.slice(1, size(p) - 2).join('_').replace('__', ':')})
    - labels: |-
        has(object.spec.kubeConfig) || object.?status.inventory.hasValue() ? {} :
          {'helm.toolkit.fluxcd.io/name': object.metadata.name, 'helm.toolkit.fluxcd.io/namespace': object.metadata.namespace}
      namespaces: "['', object.spec.?targetNamespace.orValue(object.metadata.namespace)]"
    - refs: |-
        [object.status.helmChart.split('/')].map(p,
          {'group': 'source.toolkit.fluxcd.io', 'kind': 'HelmChart', 'namespace': p[0], 'name': p[1]})
  release:
    memberLabel: helm.toolkit.fluxcd.io/name
    owner: |-
      {'namespace': member.metadata.labels['helm.toolkit.fluxcd.io/namespace'], 'name': member.metadata.labels['helm.toolkit.fluxcd.io/name']}
    retry: {key: reconcile.fluxcd.io/requestedAt}
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: flux-sources}
spec:
  kinds:
    - {group: source.toolkit.fluxcd.io, kind: Bucket}
    - {group: source.toolkit.fluxcd.io, kind: GitRepository}
    - {group: source.toolkit.fluxcd.io, kind: HelmChart}
    - {group: source.toolkit.fluxcd.io, kind: HelmRepository}
    - {group: source.toolkit.fluxcd.io, kind: OCIRepository}
  pause:
    field: {path: spec.suspend, value: true}
    onDelete: Proceeds
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: flux-automation}
spec:
  kinds:
    - {group: image.toolkit.fluxcd.io, kind: ImagePolicy}
    - {group: image.toolkit.fluxcd.io, kind: ImageRepository}
    - {group: image.toolkit.fluxcd.io, kind: ImageUpdateAutomation}
    - {group: notification.toolkit.fluxcd.io, kind: Receiver}
  pause:
    field: {path: spec.suspend, value: true}
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: flux-operator}
spec:
  kinds:
    - {group: fluxcd.controlplane.io, kind: FluxInstance}
    - {group: fluxcd.controlplane.io, kind: ResourceSet}
    - {group: fluxcd.controlplane.io, kind: ResourceSetInputProvider}
  pause:
    annotation: {key: fluxcd.controlplane.io/reconcile, value: disabled}
