apiVersion: v2
name: interlock
description: Lifecycle control for any Kubernetes object
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.32.0-0"
