---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: localhooks.interlock.dev
spec:
  group: interlock.dev
  names:
    categories:
    - interlock
    kind: LocalHook
    listKind: LocalHookList
    plural: localhooks
    singular: localhook
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.target
      name: Target
      type: string
    - jsonPath: .status.events
      name: Events
      type: string
    - jsonPath: .spec.order
      name: Order
      type: integer
    - jsonPath: .status.subscriber
      name: Subscriber
      type: string
    - jsonPath: .status.timeout
      name: Timeout
      type: string
    - jsonPath: .status.failurePolicy
      name: Policy
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.window
      name: Window
      type: string
    - jsonPath: .spec.hold
      name: Hold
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
          LocalHook is a Hook that a namespace's admin writes for that namespace. It has none of the operator's rights:
          it can send out only what its author may read, and only to that namespace's Services or to allowed hosts.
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
            description: HookSpec says which objects wait, at which events, and for
              whom.
            properties:
              allowSelfSkip:
                description: allowSelfSkip lets whoever made a request skip this Hook
                  for it. They still need the verb skip.
                type: boolean
              approval:
                description: approval waits for someone who has the verb approve on
                  this Hook.
                properties:
                  allowSelf:
                    description: |-
                      allowSelf lets whoever made a request approve or skip it. They still need the verb approve. It also spares the
                      one approver more that it otherwise takes where Kubernetes hides who asked.
                    type: boolean
                  approvers:
                    description: approvers is how many different users must approve,
                      none of them the requester. One denial refuses. Defaults to
                      1.
                    format: int32
                    maximum: 10
                    minimum: 1
                    type: integer
                type: object
              events:
                description: |-
                  events are the moments at which the subscriber runs: BeforeCreate, BeforeUpdate, BeforeScaleUp, BeforeScaleDown, BeforeDelete,
                  Finalize, AfterReady, BeforeMove, a point in the Profile of the kind, or a lifecycle hook of Cluster API.
                items:
                  description: 'Event is a moment in an object''s life: one of those
                    below, or a point in the Profile of the object''s kind.'
                  maxLength: 63
                  pattern: ^[A-Z][A-Za-z0-9]*$
                  type: string
                  x-kubernetes-validations:
                  - message: 'Unsupported value: use BeforeCreate, BeforeUpdate, BeforeScaleUp,
                      BeforeScaleDown, BeforeDelete, Finalize, AfterReady, BeforeMove,
                      a lifecycle hook of Cluster API, or a point of the kind''s Profile'
                    rule: '!self.matches(''^(Before|After)'') || self in [''BeforeCreate'',
                      ''BeforeUpdate'', ''BeforeScaleUp'', ''BeforeScaleDown'', ''BeforeDelete'',
                      ''AfterReady'', ''BeforeMove'', ''BeforeClusterCreate'', ''AfterControlPlaneInitialized'',
                      ''BeforeClusterUpgrade'', ''BeforeControlPlaneUpgrade'', ''AfterControlPlaneUpgrade'',
                      ''BeforeWorkersUpgrade'', ''AfterWorkersUpgrade'', ''AfterClusterUpgrade'',
                      ''BeforeClusterDelete'']'
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              exempt:
                description: exempt names those whose requests this Hook never holds.
                  The API server applies it, so also while the operator is down.
                properties:
                  groups:
                    description: groups are group names.
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  users:
                    description: users are user names. A service account's is system:serviceaccount:NAMESPACE:NAME.
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                type: object
              failurePolicy:
                description: |-
                  failurePolicy applies at a timeout, or while the operator is down. Ignore lets the object go on, and Fail refuses.
                  A subscriber's own "no" refuses under both. Defaults to Fail for BeforeDelete, an approval, until or a window, and else to Ignore.
                enum:
                - Ignore
                - Fail
                type: string
              hold:
                default: Request
                description: |-
                  hold is how the object waits to be created, changed, scaled or deleted. Request keeps the request waiting in
                  admission, and stores nothing until the hooks pass. Reconcile stores the change at once, with the object paused.
                enum:
                - Request
                - Reconcile
                type: string
              http:
                description: http posts the event to a server.
                properties:
                  caBundle:
                    description: caBundle holds the PEM certificates to trust, in
                      base64. Omit it to trust the system's.
                    format: byte
                    maxLength: 262144
                    type: string
                  secretRef:
                    description: secretRef names the key that signs each call, as
                      Standard Webhooks describes. Omit it for unsigned calls.
                    properties:
                      key:
                        default: secret
                        description: key is the entry that holds "whsec_" followed
                          by the signing key in base64.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  service:
                    description: service is a Service to post to, by its name in the
                      cluster's DNS.
                    properties:
                      name:
                        description: name is the Service's name.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: namespace is the Service's namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      path:
                        description: path is the URL's path. It defaults to "/".
                        maxLength: 1024
                        pattern: ^/[^?#]*$
                        type: string
                      port:
                        description: 'port defaults to the scheme''s: 443 or 80.'
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      scheme:
                        default: https
                        description: scheme is https unless set to http.
                        enum:
                        - http
                        - https
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  url:
                    description: url is where to post. Redirects are not followed.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be an http:// or https:// URL with no user, password
                        or fragment
                      rule: self.matches('^https?://[^/?#@]+([/?][^#]*)?$') && isURL(self)
                type: object
                x-kubernetes-validations:
                - message: set exactly one of url and service
                  rule: has(self.url) != has(self.service)
              ignore:
                description: |-
                  ignore lists, as JSONPaths, values that may differ between the request that passed and its repeat, such as a
                  random annotation. The value of kubectl's restartedAt annotation may always differ.
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              job:
                description: job runs a Job, and waits for it to complete.
                properties:
                  namespace:
                    description: |-
                      namespace is where the Job runs. Omit it for the operator's, or a LocalHook's own. $(OBJECT_NAMESPACE) trusts the object's tenant,
                      who can then decide how the Job ends.
                    maxLength: 63
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?|\$\(OBJECT_NAMESPACE\))$
                    type: string
                  spec:
                    description: |-
                      spec is the spec of a batch/v1 Job. $(OBJECT_NAME) and $(OBJECT_NAMESPACE) are variables in its containers,
                      and expand in its other fields. A mistake in it keeps the Hook from being Ready.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
              message:
                description: message is shown to whoever this Hook holds or refuses.
                maxLength: 512
                type: string
              mode:
                default: Enforce
                description: mode Audit records a run for what the Hook would have
                  held, and holds and calls nothing.
                enum:
                - Enforce
                - Audit
                type: string
              notify:
                description: notify lists who hears when a run waits for a person,
                  gets a decision, ends or is bypassed.
                items:
                  description: NotifyTarget is one place that hears of a Hook's runs.
                  properties:
                    cloudEvents:
                      description: cloudEvents posts each transition as one CloudEvent.
                      properties:
                        caBundle:
                          description: caBundle holds the PEM certificates to trust,
                            in base64. Omit it to trust the system's.
                          format: byte
                          maxLength: 65536
                          type: string
                        secretRef:
                          description: secretRef names the key that holds the URL.
                          properties:
                            key:
                              default: url
                              description: key is the entry that holds the URL.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - secretRef
                      type: object
                    discord:
                      description: discord posts to a webhook of Discord.
                      properties:
                        caBundle:
                          description: caBundle holds the PEM certificates to trust,
                            in base64. Omit it to trust the system's.
                          format: byte
                          maxLength: 65536
                          type: string
                        secretRef:
                          description: secretRef names the key that holds the URL.
                          properties:
                            key:
                              default: url
                              description: key is the entry that holds the URL.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - secretRef
                      type: object
                    email:
                      description: email sends through an SMTP server, whose URL is
                        smtp://USER:PASSWORD@HOST:PORT for STARTTLS, or smtps:// for
                        TLS.
                      properties:
                        caBundle:
                          description: caBundle holds the PEM certificates to trust,
                            in base64. Omit it to trust the system's.
                          format: byte
                          maxLength: 65536
                          type: string
                        from:
                          description: from is the sender's address.
                          format: email
                          maxLength: 254
                          type: string
                        secretRef:
                          description: secretRef names the key that holds the URL.
                          properties:
                            key:
                              default: url
                              description: key is the entry that holds the URL.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        to:
                          description: to are the recipients.
                          items:
                            description: EmailAddress is an address, with or without
                              a name.
                            format: email
                            maxLength: 254
                            type: string
                          maxItems: 32
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                      required:
                      - from
                      - secretRef
                      - to
                      type: object
                    slack:
                      description: slack posts to an incoming webhook of Slack.
                      properties:
                        caBundle:
                          description: caBundle holds the PEM certificates to trust,
                            in base64. Omit it to trust the system's.
                          format: byte
                          maxLength: 65536
                          type: string
                        secretRef:
                          description: secretRef names the key that holds the URL.
                          properties:
                            key:
                              default: url
                              description: key is the entry that holds the URL.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - secretRef
                      type: object
                    teams:
                      description: teams posts to a webhook of Microsoft Teams Workflows.
                      properties:
                        caBundle:
                          description: caBundle holds the PEM certificates to trust,
                            in base64. Omit it to trust the system's.
                          format: byte
                          maxLength: 65536
                          type: string
                        secretRef:
                          description: secretRef names the key that holds the URL.
                          properties:
                            key:
                              default: url
                              description: key is the entry that holds the URL.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - secretRef
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of slack, teams, discord, email and cloudEvents
                    rule: '[has(self.slack), has(self.teams), has(self.discord), has(self.email),
                      has(self.cloudEvents)].exists_one(x, x)'
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              order:
                default: 0
                description: 'order places this Hook among the others of a run: lower
                  first, equal together.'
                format: int32
                type: integer
              per:
                default: Object
                description: |-
                  per Release has the writes of a Helm release, or of a Flux Kustomization's revision, share one run, which is asked
                  before the first of them is stored. A write that belongs to no release is held on its own, as under Object.
                enum:
                - Object
                - Release
                type: string
              requireReason:
                description: requireReason refuses a decision on this Hook that gives
                  no reason.
                type: boolean
              target:
                description: target selects the objects.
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
                - message: set either kind, with its group, or kinds
                  rule: 'has(self.kinds) ? !has(self.kind) && !has(self.group) : has(self.kind)'
              timeout:
                description: |-
                  timeout is how long the subscriber has, over all calls, from the moment that its turn comes.
                  Defaults to 10m, to 24h for an approval, and to 720h for a window.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 720h, such as 90s, 10m or
                    48h
                  rule: self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('1s') && duration(self) <= duration('720h')
              until:
                description: |-
                  until waits for a CEL condition on `object`, the live object, and `now`, the time.
                  While a create is held as a request, `object` is the one that was asked for. It is checked again at the write.
                maxLength: 4096
                minLength: 1
                type: string
              validFor:
                default: 30m
                description: validFor is how long this Hook's pass lasts, from the
                  end of its own step, and how long a denial stands.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 24h, such as 90s, 30m or
                    2h
                  rule: self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('1s') && duration(self) <= duration('24h')
              window:
                description: window lets writes through only at certain times. It
                  is judged at the write, or at a release's first.
                properties:
                  closed:
                    description: closed lists the periods in which nothing passes,
                      whatever open says.
                    items:
                      description: ClosedPeriod is one freeze.
                      properties:
                        from:
                          description: from is the first day, such as 2026-12-20,
                            or a time, such as "2026-12-20 18:00" or 2026-12-20T17:00:00Z.
                          maxLength: 25
                          type: string
                          x-kubernetes-validations:
                          - message: must be a date or a time, such as 2026-12-20,
                              '2026-12-20 18:00' or 2026-12-20T17:00:00Z
                            rule: self.matches('^2[0-9]{3}-[0-9]{2}-[0-9]{2}([T ]([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?(Z|[-+](0[0-9]|1[0-4]):[0-5][0-9])?)?$')
                              && !format.date().validate(self.substring(0, 10)).hasValue()
                        reason:
                          description: reason is shown to whoever is refused or held.
                          maxLength: 256
                          type: string
                        to:
                          description: to is the last day, which is included, or the
                            time at which the period is over.
                          maxLength: 25
                          type: string
                          x-kubernetes-validations:
                          - message: must be a date or a time, such as 2026-12-20,
                              '2026-12-20 18:00' or 2026-12-20T17:00:00Z
                            rule: self.matches('^2[0-9]{3}-[0-9]{2}-[0-9]{2}([T ]([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?(Z|[-+](0[0-9]|1[0-4]):[0-5][0-9])?)?$')
                              && !format.date().validate(self.substring(0, 10)).hasValue()
                      required:
                      - from
                      - to
                      type: object
                      x-kubernetes-validations:
                      - message: to must be later than from
                        rule: 'self.from.substring(0, 10) < self.to.substring(0, 10)
                          || self.from.substring(0, 10) == self.to.substring(0, 10)
                          && (size(self.from) > 16 || size(self.to) > 16 || (size(self.from)
                          == 10 ? 0 : int(self.from.substring(11).replace('':'', ''0'')))
                          < (size(self.to) == 10 ? 24000 : int(self.to.substring(11).replace('':'',
                          ''0''))))'
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  open:
                    description: open lists the hours of the week at which writes
                      may pass. Omit it for all.
                    items:
                      description: OpenHours repeat each week. If to is earlier than
                        from, they end on the next day.
                      properties:
                        days:
                          description: days are those on which the hours begin, such
                            as Mon, monday or Mon-Fri. Omit them for every day.
                          items:
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a day or a range of days, such as Mon,
                                monday or Mon-Fri
                              rule: self.matches('^(?i)(mon(day)?|tue(s|sday)?|wed(nesday)?|thu(r|rs|rsday)?|fri(day)?|sat(urday)?|sun(day)?)(
                                ?- ?(mon(day)?|tue(s|sday)?|wed(nesday)?|thu(r|rs|rsday)?|fri(day)?|sat(urday)?|sun(day)?))?$')
                          maxItems: 7
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        from:
                          description: from is a time of day, such as 8:00. Defaults
                            to 0:00.
                          maxLength: 5
                          type: string
                          x-kubernetes-validations:
                          - message: must be a time from 0:00 to 23:59
                            rule: self.matches('^([01]?[0-9]|2[0-3]):[0-5][0-9]$')
                        to:
                          description: to is the first minute that is closed again.
                            Defaults to 24:00.
                          maxLength: 5
                          type: string
                          x-kubernetes-validations:
                          - message: must be a time from 0:00 to 24:00
                            rule: self.matches('^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$')
                      type: object
                      x-kubernetes-validations:
                      - message: from and to are the same time, so this is never open;
                          omit both for the whole day
                        rule: '!has(self.to) || (has(self.from) ? self.from != self.to
                          && ''0'' + self.from != self.to && self.from != ''0'' +
                          self.to : !(self.to in [''0:00'', ''00:00'']))'
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  timeZone:
                    description: timeZone is an IANA name, such as Europe/Berlin.
                      Defaults to UTC.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be an IANA time zone, such as Europe/Berlin
                      rule: self.matches('^[A-Z][-+A-Za-z0-9_/]*$') && self != 'Local'
                        && timestamp('2030-01-01T00:00:00Z').getHours(self) >= 0
                type: object
                x-kubernetes-validations:
                - message: set open, closed or both
                  rule: has(self.open) || has(self.closed)
            required:
            - events
            - target
            type: object
            x-kubernetes-validations:
            - message: 'set exactly one subscriber: http, job, approval, until or
                window'
              rule: '[has(self.http), has(self.job), has(self.approval), has(self.until),
                has(self.window)].exists_one(x, x)'
            - message: 'per: Release needs hold: Request, and takes only the events
                BeforeCreate, BeforeUpdate, BeforeScaleUp, BeforeScaleDown and BeforeDelete'
              rule: self.?per.orValue('Object') != 'Release' || self.?hold.orValue('Request')
                != 'Reconcile' && self.events.all(e, e in ['BeforeCreate', 'BeforeUpdate',
                'BeforeScaleUp', 'BeforeScaleDown', 'BeforeDelete'])
          status:
            description: HookStatus says whether the Hook is in effect, and with which
              settings once defaults are filled in.
            properties:
              conditions:
                description: |-
                  conditions has Ready, which is True once the API server has been seen to enforce the Hook. With notify, it also has
                  Notifying, which is False while a target fails.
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
              events:
                description: events is spec.events on one line, for display.
                type: string
              failurePolicy:
                description: failurePolicy is spec.failurePolicy or its default. Where
                  the default differs between the Hook's events, it is Fail.
                enum:
                - Ignore
                - Fail
                type: string
              notifyTest:
                description: notifyTest is the result of the latest `interlock notify
                  --test`.
                properties:
                  failures:
                    additionalProperties:
                      type: string
                    description: failures says, by target, why the sample did not
                      arrive.
                    type: object
                  id:
                    description: id is the value of the annotation interlock.dev/notify-test
                      that asked for it.
                    type: string
                required:
                - id
                type: object
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              resource:
                description: resource is what the target's kind last resolved to.
                  It keeps the guard up while discovery fails.
                properties:
                  group:
                    description: group is the API group; empty for the core group.
                    type: string
                  kind:
                    description: kind is the kind that was resolved.
                    type: string
                  name:
                    description: name is the plural name, as in an RBAC rule.
                    type: string
                  namespaced:
                    description: namespaced is false for a cluster-scoped kind.
                    type: boolean
                  replicasPaths:
                    description: replicasPaths are the fields that the kind's scale
                      subresource writes, in any version, such as "spec.replicas".
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  stopSwitch:
                    description: stopSwitch is the path of the kind's stop switch,
                      if that is a label or an annotation.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  version:
                    description: version is the one in which writes are judged, if
                      the kind has several.
                    type: string
                required:
                - kind
                - name
                type: object
              resources:
                description: resources is the same for each kind that target.kinds
                  names.
                items:
                  description: TargetResource is the API resource that serves a kind.
                  properties:
                    group:
                      description: group is the API group; empty for the core group.
                      type: string
                    kind:
                      description: kind is the kind that was resolved.
                      type: string
                    name:
                      description: name is the plural name, as in an RBAC rule.
                      type: string
                    namespaced:
                      description: namespaced is false for a cluster-scoped kind.
                      type: boolean
                    replicasPaths:
                      description: replicasPaths are the fields that the kind's scale
                        subresource writes, in any version, such as "spec.replicas".
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: set
                    stopSwitch:
                      description: stopSwitch is the path of the kind's stop switch,
                        if that is a label or an annotation.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    version:
                      description: version is the one in which writes are judged,
                        if the kind has several.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              subscriber:
                description: subscriber is the type of the subscriber.
                type: string
              target:
                description: target is the kinds of spec.target on one line, for display.
                type: string
              timeout:
                description: timeout is spec.timeout or its default, for display.
                type: string
              window:
                description: window says whether the window is open, and until when,
                  for display.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a LocalHook's name may have at most 57 characters
          rule: self.metadata.name.size() <= 57
    served: true
    storage: true
    subresources:
      status: {}
