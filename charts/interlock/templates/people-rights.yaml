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
