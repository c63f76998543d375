# Its last step is to find its own records in DNS. An instance that no provider has adopted is never advertised.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: proclaim}
spec:
  kinds: [{group: proclaim.dogmatiq.io, kind: DNSSDServiceInstance}]
  ready:
    cel:
      failing: |-
        object.status.conditions.exists(c, c.status == 'False' && (c.type == 'Adopted' || c.type == 'Advertised' && c.reason.endsWith('Error')))
      ready: object.status.conditions.exists(c, c.type == 'Discoverable' && c.status == 'True')
