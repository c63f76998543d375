# The contract makes the Paused condition optional, and these kinds do not set it.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-unacknowledged}
spec:
  kinds:
    - {group: infrastructure.cluster.x-k8s.io, kind: GCPCluster}
    - {group: infrastructure.cluster.x-k8s.io, kind: GCPMachine}
    - {group: infrastructure.cluster.x-k8s.io, kind: GCPManagedCluster}
    - {group: infrastructure.cluster.x-k8s.io, kind: GCPManagedControlPlane}
    - {group: infrastructure.cluster.x-k8s.io, kind: GCPManagedMachinePool}
    - {group: infrastructure.cluster.x-k8s.io, kind: OpenStackCluster}
    - {group: infrastructure.cluster.x-k8s.io, kind: OpenStackMachine}
    - {group: infrastructure.cluster.x-k8s.io, kind: OpenStackServer}
    - {group: ipam.cluster.x-k8s.io, kind: GlobalInClusterIPPool}
    - {group: ipam.cluster.x-k8s.io, kind: IPAddressClaim}
    - {group: ipam.cluster.x-k8s.io, kind: InClusterIPPool}
  pause:
    annotation: {key: cluster.x-k8s.io/paused, value: "true", anyValue: true}
    onDelete: Waits
---
# A template has under spec.template.spec what its objects have under spec.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-provider-needs}
spec:
  kinds:
    - {group: bootstrap.cluster.x-k8s.io, kind: "*"}
    - {group: controlplane.cluster.x-k8s.io, kind: "*"}
    - {group: infrastructure.cluster.x-k8s.io, kind: "*"}
  references:
    - refs: "[object.spec.machineTemplate.?spec.orValue(object.spec.machineTemplate).infrastructureRef]"
    # OpenStack has a type where the others have a kind. An AWS role is assumed with another identity.
    - refs: |-
        [object.spec.?template.spec.orValue(object.spec)].map(spec, [?spec.?identityRef, ?spec.?sourceIdentityRef])[0].map(ref,
          [ref[?'type'].orValue('') == 'ClusterIdentity' ? 'OpenStackClusterIdentity' : ref.?kind.orValue('Secret')].map(kind, {
            'group': kind == 'Secret' ? '' : 'infrastructure.cluster.x-k8s.io',
            'kind': kind, 'name': ref.name, 'namespace': ref[?'namespace'].orValue('')})[0])
    # Credentials: of Azure's identities, of GCP, of OpenStack's identities, and of ROSA.
    - refs: |-
        [object.spec.?template.spec.orValue(object.spec)].map(spec,
          [?spec.?clientSecret, ?spec.?credentialsRef, ?spec.?secretRef, ?spec.?credentialsSecretRef])[0].filter(ref, type(ref) == map).map(ref,
            {'kind': 'Secret', 'name': ref.?name.orValue(''), 'namespace': ref[?'namespace'].orValue('')})
    # These Secrets are in their provider's namespace. If that is not the default one, a move finds them by their owners.
    - refs: "object.kind == 'AWSClusterStaticIdentity' ? [{'kind': 'Secret', 'name': object.spec.secretRef, 'namespace': 'capa-system'}] : []"
    - refs: "object.kind == 'VSphereClusterIdentity' ? [{'kind': 'Secret', 'name': object.spec.secretName, 'namespace': 'capv-system'}] : []"
    # The files and passwords of the next Machine.
    - refs: |-
        [object.spec.?template.spec.orValue(object.spec)].map(spec, spec.?kubeadmConfigSpec.orValue(spec)).map(config,
          config.?files.orValue([]).map(f, f.?contentFrom.secret.name.orValue('')) +
          config.?users.orValue([]).map(u, u.?passwdFrom.secret.name.orValue('')))[0].map(name, {'kind': 'Secret', 'name': name})
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cluster-api-address-needs}
spec:
  kinds:
    - {group: ipam.cluster.x-k8s.io, kind: IPAddress}
    - {group: ipam.cluster.x-k8s.io, kind: IPAddressClaim}
  references:
    - refs: "[object.spec.poolRef]"
