# States are sentences, and Initialized is the last of them. Health is measured apart from that.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: minio-tenants}
spec:
  kinds: [{group: minio.min.io, kind: Tenant}]
  ready:
    cel:
      failing: |-
        object.status.currentState.matches('(?i)fail|error|already exists|not (set|controlled|allowed)|different versions') ||
        object.status.currentState == 'Initialized' && object.status.healthStatus == 'red'
      ready: object.status.currentState == 'Initialized' && object.status.?healthStatus.orValue('green') == 'green'
