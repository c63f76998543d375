# A route gets an entry from each parent that has seen it, so one good entry says nothing of the others. A refusal heals
# when the Gateway or the backend arrives.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: gateway-api-routes}
spec:
  kinds:
    - {group: gateway.networking.k8s.io, kind: GRPCRoute}
    - {group: gateway.networking.k8s.io, kind: HTTPRoute}
    - {group: gateway.networking.k8s.io, kind: TCPRoute}
    - {group: gateway.networking.k8s.io, kind: TLSRoute}
    - {group: gateway.networking.k8s.io, kind: UDPRoute}
  ready:
    cel:
      progressing: |-
        object.status.parents.exists(p, p.conditions.exists(c, c.type in ['Accepted', 'ResolvedRefs'] &&
          has(c.observedGeneration) && has(object.metadata.generation) && c.observedGeneration != object.metadata.generation))
      failing: |-
        object.status.parents.exists(p, p.conditions.exists(c,
          c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False' && c.reason != 'Pending'))
      ready: |-
        size(object.status.parents) > 0 &&
        object.spec.parentRefs.all(r, object.status.parents.exists(p, p.parentRef.name == r.name)) &&
        size(object.status.parents) >= size(object.spec.parentRefs) &&
        object.status.parents.all(p, p.conditions.exists(c, c.type == 'Accepted') &&
          p.conditions.all(c, c.status == 'True' || !(c.type in ['Accepted', 'ResolvedRefs', 'Programmed'])))
      message: |-
        object.status.parents.exists(p, p.conditions.exists(c, c.type == 'Accepted' &&
          c.?observedGeneration.orValue(object.metadata.generation) != object.metadata.generation)) ? "a parent's answer is stale" :
        string(size(object.status.parents)) + ' of ' + string(size(object.spec.parentRefs)) + ' parents have answered' +
        object.status.parents.map(p, p.conditions.filter(c, c.status != 'True').map(c,
          '; ' + p.parentRef.name + ': ' + c.type + '=' + c.status + ' (' + c.reason + ') ' + c.message).join()).join()
---
# Accepted says that the configuration is sound; traffic flows only once it is Programmed.
apiVersion: interlock.dev/v1alpha1
kind: Profile
metadata: {name: gateway-api-gateways}
spec:
  kinds:
    - {group: gateway.networking.k8s.io, kind: Gateway}
  ready:
    cel:
      failing: |-
        ([object.status] + object.status.?listeners.orValue([])).exists(s, s.conditions.exists(c,
          c.type in ['Accepted', 'ResolvedRefs'] && c.status == 'False' && c.reason != 'Pending'))
      ready: |-
        object.status.conditions.exists(c, c.type == 'Programmed' && c.status == 'True') &&
        object.status.?listeners.orValue([]).all(l, l.conditions.all(c, c.type != 'Programmed' || c.status == 'True'))
      message: |-
        object.status.listeners.map(l, l.conditions.filter(c, c.type != 'Conflicted' && c.status == 'False').map(c,
          'listener ' + l.name + ': ' + c.type + '=False (' + c.reason + ') ' + c.message).join('; ')).filter(m, m != '').join('; ')
