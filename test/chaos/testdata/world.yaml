# The operator's rights, which a fault takes away.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: chaos-kinds}
rules:
  - {apiGroups: [chaos.example.com], resources: ["*"], verbs: [get, list, watch, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: chaos-kinds}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chaos-kinds}
subjects: [{kind: ServiceAccount, name: interlock, namespace: interlock-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: chaos-secrets, namespace: default}
rules: [{apiGroups: [""], resources: [secrets], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: chaos-secrets, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: chaos-secrets}
subjects: [{kind: ServiceAccount, name: interlock, namespace: interlock-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: chaos-jobs, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: interlock-job-runner}
subjects: [{kind: ServiceAccount, name: interlock, namespace: interlock-system}]
---
apiVersion: v1
kind: Namespace
metadata: {name: releases}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: chaos-records, namespace: releases}
rules: [{apiGroups: [""], resources: [secrets], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: chaos-records, namespace: releases}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: chaos-records}
subjects: [{kind: ServiceAccount, name: interlock, namespace: interlock-system}]
---
# The workload's user may, as far as RBAC goes, write a run's status, approve and skip, but not bypass.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: chaos-user}
rules:
  - apiGroups: ["", chaos.example.com, interlock.dev, apiextensions.k8s.io]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - {apiGroups: [interlock.dev], resources: [hooks], verbs: [approve, skip]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: chaos-user}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chaos-user}
subjects: [{kind: User, name: bob}]
---
# What tenants get beside admin, edit and interlock-approver, none of which may delete a LocalRun.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: chaos-tenant}
rules:
  - {apiGroups: [chaos.example.com], resources: [widgets], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [interlock.dev], resources: [localruns], verbs: [delete, deletecollection]}
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: chaos}
spec:
  kinds: [{group: chaos.example.com, kind: Widget}, {group: chaos.example.com, kind: Part}]
  ready: {cel: {ready: "true"}}
  pause: {field: {path: spec.paused, value: true}, onDelete: Waits}
  points: [{name: PreShutdown, annotationPrefix: pre-shutdown.example.com, reached: object.spec.image == "stopping"}]
---
apiVersion: interlock.dev/v1alpha1
kind: Reconciler
metadata: {name: apps}
spec:
  parent: {group: chaos.example.com, kind: App}
  children: [{group: chaos.example.com, kind: Part}]
  sync: {http: {url: $URL/sync}}
---
# Each Hook selects by a label of its own name. A short validFor has passes lapse during faults and slow approvals.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: backup}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {backup: "true"}}}
  events: [BeforeDelete]
  timeout: 15s
  validFor: 3s
  http: {url: $URL/hook}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: shrink}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {shrink: "true"}}}
  events: [BeforeScaleDown]
  failurePolicy: Fail
  timeout: 15s
  validFor: 3s
  http: {url: $URL/hook}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: notify}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {notify: "true"}}}
  events: [BeforeDelete]
  failurePolicy: Ignore
  timeout: 4s
  http: {url: $URL/hook}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: vet}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {vet: "true"}}}
  events: [BeforeCreate, BeforeUpdate]
  failurePolicy: Fail
  validFor: 3s
  http: {url: $URL/hook}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: review}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {review: "true"}}}
  events: [BeforeCreate, BeforeUpdate]
  hold: Reconcile
  failurePolicy: Fail
  validFor: 3s
  http: {url: $URL/hook}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: cleanup}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {cleanup: "true"}}}
  events: [Finalize]
  failurePolicy: Fail
  timeout: 15s
  validFor: 3s
  http: {url: $URL/hook}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: archive}
spec:
  target: {group: chaos.example.com, kind: Gadget, selector: {matchLabels: {archive: "true"}}}
  events: [BeforeDelete]
  validFor: 3s
  http: {url: $URL/hook}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: drain}
spec:
  target: {kind: Pod, selector: {matchLabels: {drain: "true"}}}
  events: [BeforeDelete]
  http: {url: $URL/hook}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: escrow}
spec:
  target: {kind: Secret, namespace: default, selector: {matchLabels: {escrow: "true"}}}
  events: [BeforeUpdate, BeforeDelete]
  http: {url: $URL/hook}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: flush}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {flush: "true"}}}
  events: [PreShutdown]
  failurePolicy: Fail
  http: {url: $URL/hook}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: rollout}
spec:
  target: {group: chaos.example.com, kind: Widget, namespace: releases, selector: {matchLabels: {rollout: "true"}}}
  events: [BeforeCreate, BeforeUpdate, BeforeDelete]
  per: Release
  failurePolicy: Fail
  http: {url: $URL/hook}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: export}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {export: "true"}}}
  events: [BeforeDelete]
  job:
    namespace: default
    spec: {backoffLimit: 0, template: {spec: {containers: [{name: work, image: none}]}}}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: now-and-then}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {now-and-then: "true"}}}
  events: [BeforeDelete]
  window: {closed: $CLOSED}
---
# Only a Waiver passes this one.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: freeze}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {freeze: "true"}}}
  events: [BeforeDelete]
  window: {closed: [{from: "2000-01-01T00:00:00Z", to: "2200-01-01T00:00:00Z"}]}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: sign-off}
spec:
  target:
    group: chaos.example.com
    kind: Widget
    selector: {matchLabels: {sign-off: "true"}}
    namespaceSelector: {matchExpressions: [{key: scratch, operator: DoesNotExist}]}
    when: object.spec.image != "scratch"
  events: [BeforeDelete]
  order: 1
  approval: {}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: brief-sign-off}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {brief-sign-off: "true"}}}
  events: [BeforeDelete]
  validFor: 5s
  approval: {}
---
# The approvals whose names begin with "slow" are given only once the passes before them have lapsed.
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: slow-delete}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {slow-delete: "true"}}}
  events: [BeforeDelete]
  order: 1
  approval: {}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: slow-update}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {slow-update: "true"}}}
  events: [BeforeUpdate]
  hold: Reconcile
  order: 1
  approval: {}
---
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: slow-finalize}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {slow-finalize: "true"}}}
  events: [Finalize]
  order: 1
  approval: {}
---
# This one is denied for a delete, and for the image "bad".
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata: {name: veto}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {veto: "true"}}}
  events: [BeforeUpdate, BeforeDelete]
  validFor: 24h
  approval: {}
