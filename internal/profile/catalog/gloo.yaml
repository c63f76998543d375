# A state is a name or its number: 0 Pending, 1 Accepted, 2 Rejected, 3 Warning. Newer releases report one for each
# installation. A warning means that part of the configuration is not served.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: gloo-edge}
spec:
  kinds:
    - {group: gateway.solo.io, kind: Gateway}
    - {group: gateway.solo.io, kind: MatchableHttpGateway}
    - {group: gateway.solo.io, kind: RouteOption}
    - {group: gateway.solo.io, kind: RouteTable}
    - {group: gateway.solo.io, kind: VirtualHostOption}
    - {group: gateway.solo.io, kind: VirtualService}
    - {group: gloo.solo.io, kind: Proxy}
    - {group: gloo.solo.io, kind: Settings}
    - {group: gloo.solo.io, kind: Upstream}
    - {group: gloo.solo.io, kind: UpstreamGroup}
  ready:
    cel:
      failing: |-
        (has(object.status.statuses) ? object.status.statuses.map(n, object.status.statuses[n]) : [object.status])
          .exists(s, string(s.state) in ['Rejected', '2', 'Warning', '3'])
      ready: |-
        [(has(object.status.statuses) ? object.status.statuses.map(n, object.status.statuses[n]) : [object.status])]
          .all(l, size(l) > 0 && l.all(s, string(s.state) in ['Accepted', '1']))
      message: |-
        (has(object.status.statuses) ? object.status.statuses.map(n, object.status.statuses[n]) : [object.status])
          .map(s, s.reason).join('; ')
