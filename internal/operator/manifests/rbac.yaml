# Generated from the chart by `make generate`: its roles, for an operator that runs without it.
apiVersion: v1
kind: Namespace
metadata:
  name: interlock-system
---
# Source: interlock/templates/operator-rights.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: interlock
  namespace: "interlock-system"


---
# Source: interlock/templates/operator-rights.yaml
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
  # For --install-crds.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - hookruns.interlock.dev
      - hooks.interlock.dev
      - interlockmachines.interlock.dev
      - interlockmachinetemplates.interlock.dev
      - localhooks.interlock.dev
      - localruns.interlock.dev
      - machinedrivers.interlock.dev
      - pauses.interlock.dev
      - profiles.interlock.dev
      - reconcilers.interlock.dev
      - waivers.interlock.dev
    verbs: [create, patch]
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
  # A dry run of one also proves that a job's webhooks are in effect.
  - apiGroups: [interlock.dev]
    resources: [hookruns]
    verbs: [create]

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

  # Pauses
  - apiGroups: [interlock.dev]
    resources: [pauses]
    verbs: [get, list, watch, patch]
  - apiGroups: [interlock.dev]
    resources: [pauses/status]
    verbs: [update]

  # Reports, and the condition of Profiles
  - apiGroups: [interlock.dev]
    resources: [profiles/status]
    verbs: [update]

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
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [get, list, watch]


---
# Source: interlock/templates/operator-rights.yaml
# Rights to the kinds that you guard, pause, report on or reconcile come from ClusterRoles with this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-operator-targets
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {interlock.dev/aggregate-to-operator: "true"}


---
# Source: interlock/templates/operator-rights.yaml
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
  # patch is for pause switches and hook annotations, and to wake a MachineSet whose request was held.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinesets, machines]
    verbs: [get, list, watch, patch]
  - apiGroups: [runtime.cluster.x-k8s.io]
    resources: [extensionconfigs]
    verbs: [list, create, patch, delete]


---
# Source: interlock/templates/operator-rights.yaml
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
# Source: interlock/templates/operator-rights.yaml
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


---
# Source: interlock/templates/operator-rights.yaml
# Bind to the operator in each namespace whose machines have bootstrap data, never cluster-wide.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-bootstrap-reader
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]


---
# Source: interlock/templates/operator-rights.yaml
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


---
# Source: interlock/templates/operator-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: interlock-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-operator}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: "interlock-system"}


---
# Source: interlock/templates/operator-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: interlock-operator-targets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-operator-targets}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: "interlock-system"}


---
# Source: interlock/templates/operator-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: interlock-operator
  namespace: "interlock-system"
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
# Source: interlock/templates/operator-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: interlock-operator
  namespace: "interlock-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: interlock-operator}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: "interlock-system"}


---
# Source: interlock/templates/operator-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: interlock-job-runner
  namespace: "interlock-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-job-runner}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: "interlock-system"}


---
# Source: interlock/templates/people-rights.yaml
# Bind cluster-wide. It shows the runs of every namespace, and so the content of held requests.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-viewer
rules:
  - apiGroups: [interlock.dev]
    resources: [hookruns, hooks, interlockmachines, interlockmachinetemplates, localhooks, localruns, machinedrivers, pauses, profiles, reconcilers, waivers]
    verbs: [get, list, watch]


---
# Source: interlock/templates/people-rights.yaml
# Bind cluster-wide, for anyone. It shows the rules, and no run.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-user
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks, pauses, profiles, reconcilers]
    verbs: [get, list, watch]


---
# Source: interlock/templates/people-rights.yaml
# Bind in a namespace, to let someone see the runs there and decide on them. HookRuns are cluster-scoped, so only a
# ClusterRoleBinding grants those. The admission policy refuses any change to a run but a decision.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-approver
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks, localhooks]
    verbs: [approve]
  - apiGroups: [interlock.dev]
    resources: [localruns, hookruns]
    verbs: [get, list, watch, patch]


---
# Source: interlock/templates/people-rights.yaml
# The same, to let someone pass any Hook, such as a backup that has failed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-skipper
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks, localhooks]
    verbs: [skip]
  - apiGroups: [interlock.dev]
    resources: [localruns, hookruns]
    verbs: [get, list, watch, patch]


---
# Source: interlock/templates/people-rights.yaml
# Bind in a namespace, to let someone grant Waivers there. The verb bypass also lets them take objects out of a Hook's selection.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-waiver
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks, localhooks]
    verbs: [bypass]
  - apiGroups: [interlock.dev]
    resources: [waivers]
    verbs: [get, list, watch, create, delete]


---
# Source: interlock/templates/people-rights.yaml
# Kubernetes adds this to its role edit, so that whoever is held can see why, follow their run, and give a reason for it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [interlock.dev]
    resources: [localhooks, waivers]
    verbs: [get, list, watch]
  - apiGroups: [interlock.dev]
    resources: [localruns]
    verbs: [get, list, watch, patch]


---
# Source: interlock/templates/people-rights.yaml
# Kubernetes adds this to its role admin. It has no verb on Hooks, which are the administrators'.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-admin
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [interlock.dev]
    resources: [localhooks]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection, approve, skip, bypass]
  # The operator refuses a Waiver from anyone who lacks the verb bypass on its Hook.
  - apiGroups: [interlock.dev]
    resources: [waivers]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [interlock.dev]
    resources: [localruns]
    verbs: [get, list, watch, patch]


---
# Source: interlock/templates/people-rights.yaml
# Bind cluster-wide, beside interlock-user, in both clusters of a move. It starts BeforeMove hooks, reads all runs, and keeps hooks
# for creates and deletes from firing. A service account must also be in the operator's --pipeline-users.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-mover
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks, localhooks]
    verbs: [bypass]
  - apiGroups: [interlock.dev]
    resources: [hookruns]
    verbs: [create, list]
  # A machine that moves needs its driver at the target.
  - apiGroups: [interlock.dev]
    resources: [machinedrivers]
    verbs: [get]


---
# Source: interlock/templates/people-rights.yaml
# Everyone may read Profiles, as everyone may read a kind's schema. Else `interlock wait` would judge by who asks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-profile-reader
rules:
  - apiGroups: [interlock.dev]
    resources: [profiles]
    verbs: [get, list, watch]


---
# Source: interlock/templates/people-rights.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: interlock-profile-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-profile-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: system:authenticated}


---
# Source: interlock/templates/webhooks.yaml
# The operator fills these in. They are here so that they go with the rest, even if it is dead.
# The annotation keeps AKS from adding to the webhooks' selectors, which the operator would undo without end.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: interlock
  annotations:
    admissions.enforcer/disabled: "true"


---
# Source: interlock/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: interlock
  annotations:
    admissions.enforcer/disabled: "true"

