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
    # Cluster API's Azure provider saves the policy and sets skip when the owner is paused. It would save our skip, or we its.
    setByOwner: |-
      object.metadata.ownerReferences.exists(o, o.apiVersion.startsWith('infrastructure.cluster.x-k8s.io/') && o.kind.startsWith('Azure'))
