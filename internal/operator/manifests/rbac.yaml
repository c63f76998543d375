# The operator's identity and rights, and roles for the people who use it.
# Deleting this file's objects also removes the webhooks, even if the operator is dead.
apiVersion: v1
kind: Namespace
metadata:
  name: interlock-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: interlock
  namespace: interlock-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-operator
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks]
    verbs: [get, list, watch]
  # Each Reconciler has a Profile for its parents.
  - apiGroups: [interlock.dev]
    resources: [profiles]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [interlock.dev]
    resources: [pauses, reconcilers]
    verbs: [get, list, watch, patch]
  - apiGroups: [interlock.dev]
    resources: [hookruns]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [interlock.dev]
    resources: [hooks/status, hookruns/status, pauses/status, profiles/status, reconcilers/status]
    verbs: [update]
  - apiGroups: [interlock.dev]
    resources: [machinedrivers]
    verbs: [get, list, watch]
  - apiGroups: [interlock.dev]
    resources: [interlockmachines]
    verbs: [get, list, watch, patch]
  - apiGroups: [interlock.dev]
    resources: [interlockmachines/status, machinedrivers/status]
    verbs: [patch, update]
  # These two are used only while there is a MachineDriver. A machine marks its Node, and deletes it after its instance.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # For --install-crds. The CRD of Profiles is also where the operator records the kinds that it has reported on.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - hookruns.interlock.dev
      - hooks.interlock.dev
      - interlockmachines.interlock.dev
      - interlockmachinetemplates.interlock.dev
      - machinedrivers.interlock.dev
      - pauses.interlock.dev
      - profiles.interlock.dev
      - reconcilers.interlock.dev
    verbs: [create, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [interlock]
    verbs: [get, list, watch, create, patch, delete]
  # An annotation wakes the controller of a terminating namespace. Pauses follow namespaces' labels and deletion.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: interlock-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-operator}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: interlock-system}
---
# Rights to the kinds that Hooks select, Pauses hold, or Profiles report on, come from ClusterRoles with this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-operator-targets
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {interlock.dev/aggregate-to-operator: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: interlock-operator-targets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-operator-targets}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: interlock-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: interlock-operator
  namespace: interlock-system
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
  namespace: interlock-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: interlock-operator}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: interlock-system}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: interlock-job-runner
  namespace: interlock-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-job-runner}
subjects:
  - {kind: ServiceAccount, name: interlock, namespace: interlock-system}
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
---
# Bind cluster-wide. It shows the runs of every namespace. Alone it decides nothing:
# the admission policy refuses any change to a run by someone who lacks the verb approve.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-user
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks, pauses, profiles, reconcilers]
    verbs: [get, list, watch]
  - apiGroups: [interlock.dev]
    resources: [hookruns]
    verbs: [get, list, watch, patch]
---
# Bind in a namespace, beside interlock-user, to let someone decide on the objects there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: interlock-approver
rules:
  - apiGroups: [interlock.dev]
    resources: [hooks]
    verbs: [approve]
---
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: interlock-profile-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-profile-reader}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: system:authenticated}
---
# The operator fills these in. They come last, so that on deletion the operator has lost the right to put them back.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: interlock
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: interlock
