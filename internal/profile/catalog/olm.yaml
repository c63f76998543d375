# AtLatestKnown is its word for done. Its InstallPlan may be cleaned up afterwards, which does no harm.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: olm-subscriptions}
spec:
  kinds:
    - {group: operators.coreos.com, kind: Subscription}
  ready:
    cel:
      failing: |-
        object.status.conditions.exists(c, c.type == 'ResolutionFailed' && c.status == 'True') ||
        object.status.conditions.exists(c, c.type == 'InstallPlanFailed' && c.status == 'True') ||
        object.status.conditions.exists(c, c.type == 'CatalogSourcesUnhealthy' && c.status == 'True')
      ready: object.status.state == 'AtLatestKnown' && object.status.installedCSV == object.status.?currentCSV.orValue(object.status.installedCSV)
