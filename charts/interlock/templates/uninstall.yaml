{{- /* The Job has an account of its own, since it also clears up after jobs that are off. That account is no hook:
a Hook that fails for the dead operator could refuse to create it.

Only Helm knows to keep the Job back until the uninstall. Whoever applies the output of `helm template` would run it at once,
so it is left out there: lookup finds an object that every cluster has only when Helm talks to one. */ -}}
{{- if lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "cluster-admin" -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: interlock-uninstall
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    spec:
      serviceAccountName: interlock-uninstall
      restartPolicy: Never
      {{- include "interlock.pod" . | nindent 6 }}
      containers:
        - name: disarm
          {{- include "interlock.image" . | nindent 10 }}
          args: [disarm, --yes, --uninstalling]
---
{{ end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: interlock-uninstall
  namespace: {{ quote .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-uninstall
rules:
  - apiGroups: [interlock.dev]
    resources: [hookruns, hooks, interlockmachinetemplates, localhooks, machinedrivers]
    verbs: [get, list]
  - apiGroups: [interlock.dev]
    resources: [interlockmachines, pauses, reconcilers]
    verbs: [get, list, patch]
  - apiGroups: [interlock.dev]
    resources: [profiles]
    verbs: [get, list, delete]
  - apiGroups: [interlock.dev]
    resources: [hooks/status, interlockmachines/status, localhooks/status, machinedrivers/status, pauses/status, profiles/status, reconcilers/status]
    verbs: [patch, update]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [hookruns.interlock.dev, hooks.interlock.dev, profiles.interlock.dev]
    verbs: [get, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [interlock]
    verbs: [get, delete]
  - apiGroups: [runtime.cluster.x-k8s.io]
    resources: [extensionconfigs]
    verbs: [list, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, patch]
---
{{ include "interlock.clusterBinding" (list .Release.Namespace "interlock-uninstall" "interlock-uninstall" "interlock-uninstall") }}
---
{{ include "interlock.clusterBinding" (list .Release.Namespace "interlock-uninstall" "interlock-operator-targets" "interlock-uninstall-targets") }}
