apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: argo-cd-releases}
spec:
  kinds: [{group: argoproj.io, kind: Application}]
  release:
    memberAnnotation: argocd.argoproj.io/tracking-id
    owner: |-
      {'namespace': 'argocd', 'name': member.metadata.annotations['argocd.argoproj.io/tracking-id'].split(':')[0]}
    revision: object.status.operationState.operation.sync.revision
    applied: object.status.operationState.phase == 'Succeeded'
    applier: "'system:serviceaccount:argocd:argocd-application-controller'"
    # An Application has no status subresource, so each write of its status raises its generation.
    generation: object.spec
