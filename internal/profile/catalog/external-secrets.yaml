# There is no observedGeneration, but syncedResourceVersion starts with the generation that was synced. It stays behind
# on a Secret that is written only once.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: external-secrets}
spec:
  kinds:
    - {group: external-secrets.io, kind: ExternalSecret}
  ready:
    cel:
      failing: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
      ready: |-
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') &&
        (object.spec.?refreshPolicy.orValue('') == 'CreatedOnce' || object.spec.?refreshInterval.orValue('') in ['0', '0s'] ||
          object.status.syncedResourceVersion.startsWith(string(object.metadata.generation) + '-'))
---
# Older releases append conditions and leave the earlier ones true, so only the last counts.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: external-secrets-cluster}
spec:
  kinds:
    - {group: external-secrets.io, kind: ClusterExternalSecret}
  ready:
    cel:
      failing: size(object.status.failedNamespaces) > 0
      ready: |-
        [object.status.conditions[size(object.status.conditions) - 1]].all(c, c.type == 'Ready' && c.status == 'True')
