# The groups that are left out belong to add-ons of AKS and Arc, which share the domain.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: azure-service-operator}
spec:
  kinds: [{group: "*.azure.com", kind: "*"}]
  pause:
    annotation: {key: serviceoperator.azure.com/reconcile-policy, value: skip}
    when: |-
      !object.apiVersion.matches('(^|[.])(acn|arc|clusterconfig|iotoperations|karpenter|kubernetes)[.]azure[.]com/')
    effect: stops writes to Azure; it still reads
    onDelete: Orphans
