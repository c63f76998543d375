# The cause of a failure is in usefulErrorMessage, and spec.canceled stops an App as a pause does. Failures are retried.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: carvel-apps}
spec:
  kinds:
    - {group: kappctrl.k14s.io, kind: App}
    - {group: packaging.carvel.dev, kind: PackageInstall}
    - {group: packaging.carvel.dev, kind: PackageRepository}
  ready:
    cel:
      suspended: object.spec.paused || object.spec.canceled
      failing: object.status.conditions.exists(c, c.type == 'ReconcileFailed' && c.status == 'True')
      ready: object.status.conditions.exists(c, c.type == 'ReconcileSucceeded' && c.status == 'True')
      message: object.status.usefulErrorMessage
---
# These have no status, and no CRD that would say so.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: carvel-packages}
spec:
  kinds:
    - {group: data.packaging.carvel.dev, kind: Package}
    - {group: data.packaging.carvel.dev, kind: PackageMetadata}
  ready:
    cel:
      ready: "true"
