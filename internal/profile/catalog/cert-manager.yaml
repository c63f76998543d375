# A failed issuance shows as Issuing=False, even while the old certificate keeps Ready true. It is tried again later.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cert-manager-certificates}
spec:
  kinds:
    - {group: cert-manager.io, kind: Certificate}
  ready:
    cel:
      progressing: object.status.conditions.exists(c, c.type == 'Issuing' && c.status == 'True')
      failing: |-
        object.status.conditions.exists(c, c.type == 'Issuing' && c.status == 'False' && c.reason == 'Failed') ||
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.reason != 'DoesNotExist')
      ready: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
---
# A request that is denied or has failed is never tried again.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cert-manager-requests}
spec:
  kinds:
    - {group: cert-manager.io, kind: CertificateRequest}
  ready:
    cel:
      failed: |-
        object.status.conditions.exists(c, c.type == 'Denied' && c.status == 'True') ||
        object.status.conditions.exists(c, c.type == 'InvalidRequest' && c.status == 'True') ||
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.reason in ['Failed', 'Denied'])
      ready: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
---
# In ACME, "ready" means that an order may be finalized. Only "valid" is done, and the bad states are final.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: cert-manager-acme}
spec:
  kinds:
    - {group: acme.cert-manager.io, kind: Challenge}
    - {group: acme.cert-manager.io, kind: Order}
  ready:
    cel:
      failed: object.status.state in ['invalid', 'errored', 'expired']
      ready: object.status.state == 'valid'
      message: |-
        object.status.state + ': ' + object.status.reason
