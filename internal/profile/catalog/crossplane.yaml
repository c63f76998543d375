# Synced is written before Ready is, and alone says only that the provider was reached. Groups are named, and the
# pause is repeated here, because a category is not known offline.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: crossplane-managed-resources}
spec:
  kinds:
    - {group: "*.aws.crossplane.io", kind: "*"}
    - {group: "*.azure.crossplane.io", kind: "*"}
    - {group: "*.gcp.crossplane.io", kind: "*"}
    - {group: "*.aws.upbound.io", kind: "*"}
    - {group: "*.aws.m.upbound.io", kind: "*"}
    - {group: "*.azure.upbound.io", kind: "*"}
    - {group: "*.azure.m.upbound.io", kind: "*"}
    - {group: "*.gcp.upbound.io", kind: "*"}
    - {group: "*.gcp.m.upbound.io", kind: "*"}
  ready:
    cel:
      suspended: |-
        object.metadata.annotations['crossplane.io/paused'] == 'true' ||
        object.status.conditions.exists(c, c.type == 'Synced' && c.status == 'False' && c.reason == 'ReconcilePaused')
      failing: |-
        object.status.conditions.exists(c, c.type == 'Synced' && c.status == 'False') ||
        object.status.conditions.exists(c, c.type == 'LastAsyncOperation' && c.status == 'False')
      ready: |-
        object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') &&
        object.status.conditions.exists(c, c.type == 'Synced' && c.status == 'True')
---
# Installed is written before Healthy is, and Healthy may still be about the revision before. Older releases have no
# observedGeneration, but currentIdentifier is the package that status describes.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: crossplane-packages}
spec:
  kinds:
    - {group: pkg.crossplane.io, kind: Configuration}
    - {group: pkg.crossplane.io, kind: Function}
    - {group: pkg.crossplane.io, kind: Provider}
  ready:
    cel:
      progressing: has(object.status.currentIdentifier) && object.status.currentIdentifier != object.spec.package
      failing: object.status.conditions.exists(c, c.type == 'Healthy' && c.status == 'False')
      ready: |-
        object.status.conditions.exists(c, c.type == 'Installed' && c.status == 'True') &&
        object.status.conditions.exists(c, c.type == 'Healthy' && c.status == 'True')
---
# These are only read. Their status is empty, or counts their users.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: crossplane-configuration}
spec:
  kinds:
    - {group: apiextensions.crossplane.io, kind: Composition}
    - {group: apiextensions.crossplane.io, kind: EnvironmentConfig}
    - {group: pkg.crossplane.io, kind: DeploymentRuntimeConfig}
    - {group: "*.crossplane.io", kind: ProviderConfig}
    - {group: "*.crossplane.io", kind: ClusterProviderConfig}
    - {group: "*.upbound.io", kind: ProviderConfig}
    - {group: "*.upbound.io", kind: ClusterProviderConfig}
  ready:
    cel:
      ready: "true"
---
# Their groups are up to providers and users. A pause passes to no composed resource.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: crossplane-resources}
spec:
  kinds:
    - {category: claim}
    - {category: composite}
    - {category: managed}
  pause:
    annotation: {key: crossplane.io/paused, value: "true"}
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'Synced' && c.status == 'False' && c.reason == 'ReconcilePaused' &&
        (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.generation))
    onDelete: Waits
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: crossplane-composites}
spec:
  kinds: [{category: composite}]
  children:
    - refs: object.spec.crossplane.resourceRefs
    - refs: object.spec.resourceRefs # before Crossplane 2
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: crossplane-claims}
spec:
  kinds: [{category: claim}]
  children:
    - refs: "[object.spec.resourceRef]"
---
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: crossplane-machinery}
spec:
  kinds:
    - {group: pkg.crossplane.io, kind: Configuration}
    - {group: pkg.crossplane.io, kind: ConfigurationRevision}
    - {group: pkg.crossplane.io, kind: Function}
    - {group: pkg.crossplane.io, kind: FunctionRevision}
    - {group: pkg.crossplane.io, kind: Provider}
    - {group: pkg.crossplane.io, kind: ProviderRevision}
    - {group: ops.crossplane.io, kind: CronOperation}
    - {group: ops.crossplane.io, kind: WatchOperation}
  pause:
    annotation: {key: crossplane.io/paused, value: "true"}
    confirmed: |-
      object.status.conditions.exists(c, c.type == 'Synced' && c.status == 'False' && c.reason == 'ReconcilePaused' &&
        (!has(c.observedGeneration) || c.observedGeneration >= object.metadata.generation))
