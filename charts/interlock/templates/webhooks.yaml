# The operator fills these in. They are here so that they go with the rest, even if it is dead.
# The annotation keeps AKS from adding to the webhooks' selectors, which the operator would undo without end.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: interlock
  annotations:
    admissions.enforcer/disabled: "true"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: interlock
  annotations:
    admissions.enforcer/disabled: "true"
