# It has no state: only the value that was fetched, or the error.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: keptn-metrics}
spec:
  kinds: [{group: metrics.keptn.sh, kind: KeptnMetric}]
  ready:
    cel:
      failing: object.status.errMsg != ''
      ready: object.status.value != ''
