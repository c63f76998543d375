# Admitted is all that a router says.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openshift-routes}
spec:
  kinds:
    - {group: route.openshift.io, kind: Route}
  ready:
    cel:
      failing: object.status.ingress.exists(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'False'))
      ready: |-
        size(object.status.ingress) > 0 &&
        object.status.ingress.all(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'True'))
---
# Available may be about the old Pods. Only Progressing says that the rollout has ended, or has been given up.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: openshift-deployment-configs}
spec:
  kinds:
    - {group: apps.openshift.io, kind: DeploymentConfig}
  ready:
    cel:
      suspended: object.spec.paused
      failed: |-
        object.status.conditions.exists(c, c.type == 'Progressing' && c.status == 'False' && c.reason == 'ProgressDeadlineExceeded')
      ready: |-
        object.status.conditions.exists(c, c.type == 'Progressing' && c.status == 'True' && c.reason == 'NewReplicationControllerAvailable') &&
        object.status.availableReplicas == object.spec.replicas
