{{- $namespace := .Release.Namespace }}
{{- $jobs := .Values.jobs -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: interlock
  namespace: {{ quote $namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-operator
rules:
  - apiGroups: [interlock.dev]
    resources: [profiles]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # Their annotations say whether Interlock is disarmed, and on which kinds it has left marks.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [hookruns.interlock.dev, hooks.interlock.dev, profiles.interlock.dev]
    verbs: [patch]
  {{- if eq .Values.crdsInstalledBy "Operator" }}
  # For --install-crds.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      {{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
      - {{ ($.Files.Get $path | fromYaml).metadata.name }}
      {{- end }}
    verbs: [create, patch]
  {{- end }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [interlock]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  {{- if or $jobs.hooks $jobs.pause $jobs.report }}
  # A dry run of one also proves that a job's webhooks are in effect.
  - apiGroups: [interlock.dev]
    resources: [hookruns]
    verbs: [create]
  {{- end }}
  {{- if $jobs.hooks }}

  # Hooks
  - apiGroups: [interlock.dev]
    resources: [hooks, localhooks]
    verbs: [get, list, watch]
  - apiGroups: [interlock.dev]
    resources: [localruns]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [interlock.dev]
    resources: [hookruns]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [interlock.dev]
    resources: [waivers]
    verbs: [get, list, watch, delete]
  - apiGroups: [interlock.dev]
    resources: [hooks/status, hookruns/status, localhooks/status]
    verbs: [update, patch]
  # To tell where a Service that a LocalHook calls would lead.
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  # To ask whether a requester has the verb bypass, and what a LocalHook's author may do.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To finish an eviction for a Node's taint, and to keep a claim's backup waiting while a Pod writes to it.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [interlock]
    verbs: [get, list, watch, create, patch, delete]
  # An annotation wakes the controller of a terminating namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [patch]
  {{- end }}
  {{- if $jobs.pause }}

  # Pauses
  - apiGroups: [interlock.dev]
    resources: [pauses]
    verbs: [get, list, watch, patch]
  - apiGroups: [interlock.dev]
    resources: [pauses/status]
    verbs: [update]
  {{- end }}
  {{- if $jobs.report }}

  # Reports, and the condition of Profiles
  - apiGroups: [interlock.dev]
    resources: [profiles/status]
    verbs: [update]
  {{- end }}
  {{- if $jobs.reconcilers }}

  # Reconcilers, each of which has a Profile for its parents
  - apiGroups: [interlock.dev]
    resources: [reconcilers]
    verbs: [get, list, watch, patch]
  - apiGroups: [interlock.dev]
    resources: [reconcilers/status]
    verbs: [update]
  - apiGroups: [interlock.dev]
    resources: [profiles]
    verbs: [create, patch, delete]
  {{- end }}
  {{- if $jobs.machines }}

  # Machines
  - apiGroups: [interlock.dev]
    resources: [interlockmachinetemplates, machinedrivers]
    verbs: [get, list, watch]
  - apiGroups: [interlock.dev]
    resources: [interlockmachines]
    verbs: [get, list, watch, patch]
  - apiGroups: [interlock.dev]
    resources: [interlockmachines/status, interlockmachinetemplates/status, machinedrivers/status]
    verbs: [patch, update]
  # A machine marks its Node, and deletes it after its instance.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch, delete]
  {{- end }}
  {{- if and $jobs.clusterAPI $jobs.machines }}
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [get, list, watch]
  {{- end }}
---
{{ include "interlock.clusterBinding" (list $namespace "interlock" "interlock-operator" "interlock-operator") }}
---
# Rights to the kinds that you guard, pause, report on or reconcile come from ClusterRoles with this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-operator-targets
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {interlock.dev/aggregate-to-operator: "true"}
---
{{ include "interlock.clusterBinding" (list $namespace "interlock" "interlock-operator-targets" "interlock-operator-targets") }}
---
# It is there even when empty: an aggregated role that selects nothing keeps the rules that it last had.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-values
  labels:
    interlock.dev/aggregate-to-operator: "true"
rules:
  - apiGroups: [interlock.dev]
    resources: [profiles]
    verbs: [get]
  {{- range .Values.rights.rules }}
  - {{ toJson . }}
  {{- end }}
  {{- if and $jobs.clusterAPI (or $jobs.hooks $jobs.pause) }}
  # patch is for pause switches and hook annotations, and to wake a MachineSet whose request was held.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinesets, machines]
    verbs: [get, list, watch, patch]
  {{- end }}
  {{- if and $jobs.clusterAPI $jobs.hooks }}
  - apiGroups: [runtime.cluster.x-k8s.io]
    resources: [extensionconfigs]
    verbs: [list, create, patch, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: interlock-operator
  namespace: {{ quote $namespace }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [interlock-webhook-tls]
    verbs: [update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # Leader election reports through the core Events API.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: interlock-operator
  namespace: {{ quote $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: interlock-operator}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: {{ quote $namespace }}}
{{- if $jobs.hooks }}
---
# Bind to the operator in each namespace where Hooks run Jobs, never cluster-wide: a Job can read any Secret beside it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-job-runner
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, patch, delete]
  # Each Job gets its document from a Secret.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # For the log of a Job that failed.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
# A namespace's admin binds this to the operator there, so that LocalHooks can run Jobs, sign their calls and notify.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-localhook-runner
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
{{- range prepend .Values.rights.jobNamespaces $namespace | uniq }}
---
{{ include "interlock.binding" (list $namespace "interlock-job-runner" .) }}
{{- end }}
{{- end }}
{{- if $jobs.machines }}
---
# Bind to the operator in each namespace whose machines have bootstrap data, never cluster-wide.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-bootstrap-reader
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
{{- range .Values.rights.bootstrapNamespaces }}
---
{{ include "interlock.binding" (list $namespace "interlock-bootstrap-reader" .) }}
{{- end }}
{{- end }}
{{- if and $jobs.clusterAPI $jobs.machines }}
---
# Cluster API's controller gets this by the label, as it needs for a provider outside its own API groups.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-cluster-api
  labels:
    cluster.x-k8s.io/aggregate-to-manager: "true"
rules:
  - apiGroups: [interlock.dev]
    resources: [interlockmachines, interlockmachinetemplates]
    verbs: [get, list, watch, create, update, patch, delete]
{{- end }}
