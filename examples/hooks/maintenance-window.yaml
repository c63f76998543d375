# Roll out changes to labelled Deployments only from 02:00 to 05:00 UTC, Monday to Thursday.
# A change is accepted at any time, and the Deployment stays paused until the window opens.
# For an emergency: interlock skip deployment/NAME
apiVersion: interlock.dev/v1alpha1
kind: Hook
metadata:
  name: maintenance-window
spec:
  target:
    group: apps
    kind: Deployment
    selector:
      matchLabels: {maintenance-window: nightly}
    when: object.spec.template != oldObject.spec.template # scaling need not wait
  events: [BeforeUpdate]
  hold: Reconcile
  timeout: 120h # longer than from one window to the next
  until: now.getDayOfWeek() in [1, 2, 3, 4] && now.getHours() >= 2 && now.getHours() < 5
