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
      suspended: object.spec.canceled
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
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: carvel-kapp-controller}
spec:
  kinds: [{group: kappctrl.k14s.io, kind: App}]
  pause:
    field: {path: spec.paused, value: true}
    confirmed: |-
      object.status.friendlyDescription == 'Canceled/paused' &&
      (!has(object.status.observedGeneration) || object.status.observedGeneration >= object.metadata.generation)
    onDelete: Proceeds
  children:
    # With spec.cluster it deploys to another cluster. kapp writes "(cluster)" for no namespace.
    - labels: |-
        has(object.spec.cluster) ? {} :
          [object.status.deploy.kapp.associatedResources.label.split('=')].map(l, {l[0]: l[1]})[0]
      namespaces: |-
        object.status.deploy.kapp.associatedResources.namespaces.map(n, n == '(cluster)' ? '' : n)
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: carvel-package-installs}
spec:
  kinds: [{group: packaging.carvel.dev, kind: PackageInstall}]
  pause:
    field: {path: spec.paused, value: true}
    effect: passes the pause on to its App
    onDelete: Proceeds
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: carvel-package-repositories}
spec:
  kinds: [{group: packaging.carvel.dev, kind: PackageRepository}]
  pause:
    field: {path: spec.paused, value: true}
    confirmed: |-
      object.status.friendlyDescription == 'Paused' &&
      (!has(object.status.observedGeneration) || object.status.observedGeneration >= object.metadata.generation)
    onDelete: Waits
---
# kapp records an app as JSON in a ConfigMap, and CEL has no parser for that. ConfigMaps are listed without their data,
# so this finds children only for one that is the root.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: carvel-kapp}
spec:
  kinds: [{kind: ConfigMap}]
  children:
    - labels: |-
        'kapp.k14s.io/is-app' in object.metadata.labels ? {
          object.data.spec.find(r'"labelKey":\s*"[^"]+').split('"')[3]:
          object.data.spec.find(r'"labelValue":\s*"[^"]+').split('"')[3]
        } : {}
      namespaces: |-
        object.data.spec.find(r'"namespaces":\s*\[[^]]*').split('[')[1].findAll(r'[^",\s]+').map(n, n == '(cluster)' ? '' : n)
