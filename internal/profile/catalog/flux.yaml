# A repository of type oci is only an address, and gets no status. Flux's other sources follow the conventions.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: flux-helm-repositories}
spec:
  kinds:
    - {group: source.toolkit.fluxcd.io, kind: HelmRepository}
  ready:
    cel:
      suspended: object.spec.suspend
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
      suspended: object.spec.suspend
      ready: |-
        !(object.apiVersion.endsWith('/v1beta1') || object.apiVersion.endsWith('/v1beta2')) ||
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
