apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: runners
spec:
  generateSelector: true
  parentResource: {apiVersion: example.com/v1, resource: runners}
  childResources:
    - {apiVersion: v1, resource: pods, updateStrategy: {method: Recreate}}
    - {apiVersion: v1, resource: configmaps}
  resyncPeriodSeconds: 60
  hooks:
    sync:
      webhook: {service: {namespace: ci, name: runners}, path: /sync}
