# The LocalHooks of the tenant $NS, which its lead applies. The first two have the names and the labels of Hooks.
apiVersion: interlock.dev/v1alpha1
kind: LocalHook
metadata: {name: backup, namespace: $NS}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {backup: "true"}}}
  events: [BeforeUpdate, BeforeDelete]
  failurePolicy: Fail
  timeout: 15s
  message: $NS backs this up
  http: {url: $URL/hook/$NS}
---
apiVersion: interlock.dev/v1alpha1
kind: LocalHook
metadata: {name: sign-off, namespace: $NS}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {sign-off: "true"}}}
  events: [BeforeDelete]
  order: 1
  message: $NS signs this off
  approval: {}
---
apiVersion: interlock.dev/v1alpha1
kind: LocalHook
metadata: {name: flood, namespace: $NS}
spec:
  target: {group: chaos.example.com, kind: Widget, selector: {matchLabels: {flood: "true"}}}
  events: [BeforeCreate]
  timeout: 40s
  approval: {}
