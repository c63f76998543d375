# Instances are in this group unless their definition names another. They set no ownerReferences.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: kro-instances}
spec:
  kinds: [{group: kro.run, kind: "*"}]
  pause:
    annotation: {key: kro.run/reconcile, value: suspended}
    when: object.kind != 'ResourceGraphDefinition'
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'ResourcesReady' && c.status == 'False' && c.reason == 'ReconciliationSuspended' &&
        (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.generation))
    onDelete: Proceeds
  children:
    - labels: |-
        object.kind == 'ResourceGraphDefinition' ? {} : {'kro.run/instance-id': object.metadata.uid}
      namespaces: |-
        [''] + object.metadata.?annotations['applyset.kubernetes.io/additional-namespaces'].orValue('').findAll('[^,]+')
