---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: pauses.interlock.dev
spec:
  group: interlock.dev
  names:
    categories:
    - interlock
    kind: Pause
    listKind: PauseList
    plural: pauses
    singular: pause
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.kind
      name: Kind
      type: string
    - jsonPath: .status.targets.count
      name: Targets
      type: integer
    - jsonPath: .status.confirmed.count
      name: Confirmed
      type: integer
    - jsonPath: .status.set.count
      name: Set
      type: integer
    - jsonPath: .status.unsupported.count
      name: Unsupported
      type: integer
    - jsonPath: .status.failed.count
      name: Failed
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.expiresAt
      name: Expires
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Pause keeps objects paused, with all that hangs from them, each through its own controller's switch.
          It puts the switches back when it is deleted or expires, or a target stops matching.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: PauseSpec says what to hold, and until when.
            properties:
              blockMove:
                description: |-
                  blockMove keeps the annotation clusterctl.cluster.x-k8s.io/block-move on each object that target selects
                  apart from `when`, until its descendants are held.
                type: boolean
              crossNamespace:
                description: |-
                  crossNamespace follows the children that a namespaced object names outside its namespace.
                  Whoever may write such an object can then have anything paused.
                type: boolean
              expiresAt:
                description: expiresAt is when to let go, such as "2027-01-02T08:00:00Z".
                  The Pause itself stays.
                format: date-time
                type: string
                x-kubernetes-validations:
                - message: must be a time such as 2027-01-02T08:00:00Z
                  rule: self > timestamp('1970-01-01T00:00:00Z')
              kinds:
                description: kinds are the only ones to hold. The trees are still
                  followed through other kinds. Omit it for all.
                items:
                  description: KindPattern matches kinds by group and name, or by
                    category.
                  properties:
                    category:
                      description: category matches the kinds that `kubectl get CATEGORY`
                        lists.
                      maxLength: 63
                      minLength: 1
                      type: string
                    group:
                      description: |-
                        group is an API group without a version, "*" for all, or "*.example.com" for those below a domain.
                        Omitted, it is the core group; beside category, it is any group.
                      maxLength: 253
                      pattern: ^(\*|(\*\.)?[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$
                      type: string
                    kind:
                      description: kind is spelled as in a manifest, or is "*" for
                        all kinds of the group.
                      maxLength: 63
                      pattern: ^(\*|[A-Za-z][-A-Za-z0-9]*)$
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of kind and category
                    rule: has(self.kind) != has(self.category)
                  - message: group takes no version; omit it for the core group
                    rule: '!has(self.group) || self.group != ''v1'''
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              reason:
                description: reason is written on each held object, for whoever finds
                  it paused.
                maxLength: 256
                type: string
              scope:
                default: Tree
                description: 'scope says what is paused: the targets and their descendants,
                  the targets alone, or the descendants alone.'
                enum:
                - Tree
                - Self
                - Descendants
                type: string
              target:
                description: target selects the roots of the trees. An error in its
                  `when` changes nothing for that object.
                properties:
                  group:
                    description: group is the kind's API group, without a version,
                      such as "apps". Omit it for the core group.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be an API group without a version, such as apps;
                        omit it for the core group
                      rule: self == '' || (self != 'v1' && !format.dns1123Subdomain().validate(self).hasValue())
                  kind:
                    description: kind is spelled as in a manifest, such as "Deployment".
                      The cluster need not serve it yet.
                    maxLength: 63
                    pattern: ^[A-Za-z][-A-Za-z0-9]*$
                    type: string
                  kinds:
                    description: |-
                      kinds takes the place of group and kind, in a Hook or LocalHook. A wildcard matches only namespaced kinds, and
                      leaves out what Kubernetes writes itself.
                    items:
                      description: KindPattern matches kinds by group and name, or
                        by category.
                      properties:
                        category:
                          description: category matches the kinds that `kubectl get
                            CATEGORY` lists.
                          maxLength: 63
                          minLength: 1
                          type: string
                        group:
                          description: |-
                            group is an API group without a version, "*" for all, or "*.example.com" for those below a domain.
                            Omitted, it is the core group; beside category, it is any group.
                          maxLength: 253
                          pattern: ^(\*|(\*\.)?[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$
                          type: string
                        kind:
                          description: kind is spelled as in a manifest, or is "*"
                            for all kinds of the group.
                          maxLength: 63
                          pattern: ^(\*|[A-Za-z][-A-Za-z0-9]*)$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of kind and category
                        rule: has(self.kind) != has(self.category)
                      - message: group takes no version; omit it for the core group
                        rule: '!has(self.group) || self.group != ''v1'''
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: a Hook cannot select by category; name the kinds, or
                        use a wildcard
                      rule: self.all(k, !has(k.category))
                  name:
                    description: name selects the objects of exactly this name.
                    maxLength: 253
                    type: string
                  namespace:
                    description: namespace selects the objects of one namespace. Omit
                      it for all.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  namespaceSelector:
                    description: namespaceSelector selects objects by the labels of
                      their namespace.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  selector:
                    description: selector selects objects by their labels.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  when:
                    description: |-
                      when is a CEL condition on `object`, the whole target. Hooks also see `oldObject` and
                      `request`, and count an error as a match.
                    maxLength: 4096
                    type: string
                type: object
                x-kubernetes-validations:
                - message: Interlock's own kinds and admission configuration are never
                    held
                  rule: '!has(self.group) || !(self.group in [''interlock.dev'', ''admissionregistration.k8s.io''])'
                - message: set kind; a Pause does not take kinds
                  rule: has(self.kind) && !has(self.kinds)
                - message: Secrets are never watched, so they cannot be a target
                  rule: '!has(self.kind) || self.kind != ''Secret'' || has(self.group)
                    && self.group != '''''
            required:
            - target
            type: object
          status:
            description: PauseStatus is what the operator last saw.
            properties:
              conditions:
                description: conditions has one entry, Ready.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              confirmed:
                description: confirmed are the objects whose switch is on, and whose
                  controller has acknowledged that.
                properties:
                  count:
                    description: count includes those that items leaves out.
                    format: int32
                    type: integer
                  items:
                    description: items are the first 20.
                    items:
                      description: TallyItem is one thing in a Tally.
                      properties:
                        message:
                          description: message is what else there is to know of it.
                          type: string
                        name:
                          description: name is for people, such as "Deployment shop/web".
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - count
                type: object
              failed:
                description: failed are the objects that could not be held, kept held,
                  or let go.
                properties:
                  count:
                    description: count includes those that items leaves out.
                    format: int32
                    type: integer
                  items:
                    description: items are the first 20.
                    items:
                      description: TallyItem is one thing in a Tally.
                      properties:
                        message:
                          description: message is what else there is to know of it.
                          type: string
                        name:
                          description: name is for people, such as "Deployment shop/web".
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - count
                type: object
              heldKinds:
                description: |-
                  heldKinds are the kinds of the held objects and of those above them, as Kind.group. Each is recorded before
                  the first write to it, so that the Pause knows where to let go.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              observedGeneration:
                description: observedGeneration is the generation that this status
                  is about.
                format: int64
                type: integer
              resumeWarnings:
                description: |-
                  resumeWarnings are the objects whose controller may not have gone back to work when the Pause resumed them,
                  each with what to do. They stay until a later resume has warnings of its own.
                properties:
                  count:
                    description: count includes those that items leaves out.
                    format: int32
                    type: integer
                  items:
                    description: items are the first 20.
                    items:
                      description: TallyItem is one thing in a Tally.
                      properties:
                        message:
                          description: message is what else there is to know of it.
                          type: string
                        name:
                          description: name is for people, such as "Deployment shop/web".
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - count
                type: object
              set:
                description: set are the objects whose switch is on, with no acknowledgement.
                properties:
                  count:
                    description: count includes those that items leaves out.
                    format: int32
                    type: integer
                  items:
                    description: items are the first 20.
                    items:
                      description: TallyItem is one thing in a Tally.
                      properties:
                        message:
                          description: message is what else there is to know of it.
                          type: string
                        name:
                          description: name is for people, such as "Deployment shop/web".
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - count
                type: object
              targets:
                description: targets are the objects that target selects now.
                properties:
                  count:
                    description: count includes those that items leaves out.
                    format: int32
                    type: integer
                  items:
                    description: items are the first 20.
                    items:
                      description: TallyItem is one thing in a Tally.
                      properties:
                        message:
                          description: message is what else there is to know of it.
                          type: string
                        name:
                          description: name is for people, such as "Deployment shop/web".
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - count
                type: object
              unsearched:
                description: |-
                  unsearched are the places where descendants may have been missed: kinds that the operator cannot watch,
                  and objects whose children it did not follow.
                properties:
                  count:
                    description: count includes those that items leaves out.
                    format: int32
                    type: integer
                  items:
                    description: items are the first 20.
                    items:
                      description: TallyItem is one thing in a Tally.
                      properties:
                        message:
                          description: message is what else there is to know of it.
                          type: string
                        name:
                          description: name is for people, such as "Deployment shop/web".
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - count
                type: object
              unsupported:
                description: unsupported are the objects that have no switch that
                  Interlock knows or may use.
                properties:
                  count:
                    description: count includes those that items leaves out.
                    format: int32
                    type: integer
                  items:
                    description: items are the first 20.
                    items:
                      description: TallyItem is one thing in a Tally.
                      properties:
                        message:
                          description: message is what else there is to know of it.
                          type: string
                        name:
                          description: name is for people, such as "Deployment shop/web".
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - count
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
