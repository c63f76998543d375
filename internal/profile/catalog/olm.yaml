# AtLatestKnown is its word for done. Its InstallPlan may be cleaned up afterwards, which does no harm.
#
# Manual approval with a startingCSV is how a version is pinned. Such a Subscription has what it asks for once that version is
# installed, though it stays in UpgradePending for as long as the catalogue offers a newer one.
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
      ready: |-
        object.status.state == 'AtLatestKnown' && object.status.installedCSV == object.status.?currentCSV.orValue(object.status.installedCSV) ||
        object.?spec.installPlanApproval.orValue('') == 'Manual' && object.status.installedCSV == object.spec.?startingCSV.orValue('-') &&
        object.status.conditions.exists(c, c.type == 'InstallPlanPending' && c.status == 'True' && c.reason == 'RequiresApproval')
