# Ready is Unknown while Karpenter works on it, and False only if a step has gone wrong.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: karpenter}
spec:
  kinds:
    - {group: karpenter.sh, kind: NodeClaim}
    - {group: karpenter.sh, kind: NodePool}
    - {group: karpenter.k8s.aws, kind: EC2NodeClass}
  ready:
    cel:
      failing: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
      ready: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
