---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: reconcilers.interlock.dev
spec:
  group: interlock.dev
  names:
    categories:
    - interlock
    kind: Reconciler
    listKind: ReconcilerList
    plural: reconcilers
    singular: reconciler
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.parent.kind
      name: Parent
      type: string
    - jsonPath: .status.children
      name: Children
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
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Reconciler says how another kind is reconciled. Creating it starts
          a controller, and deleting it stops that one alone.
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
            description: ReconcilerSpec names the kinds, and the function from a parent
              to its children.
            properties:
              children:
                description: children are the kinds that a parent may own.
                items:
                  description: ChildKind is a kind that a parent may own.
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
                      maxLength: 63
                      pattern: ^[A-Za-z][-A-Za-z0-9]*$
                      type: string
                    statusChecks:
                      description: |-
                        statusChecks are what an updated child must pass before a rolling update goes on. Omitted, it must be Ready,
                        as `interlock status` judges it.
                      properties:
                        conditions:
                          description: conditions must all be in the child's status.conditions.
                          items:
                            description: ConditionCheck is a condition that a child
                              must have.
                            properties:
                              reason:
                                description: reason is the one that it must have.
                                  Omit it for any.
                                maxLength: 1024
                                type: string
                              status:
                                description: status is the one that it must have,
                                  such as "True". Omit it for any.
                                enum:
                                - "True"
                                - "False"
                                - Unknown
                                type: string
                              type:
                                description: type is the condition's type, such as
                                  Ready.
                                maxLength: 316
                                minLength: 1
                                type: string
                            required:
                            - type
                            type: object
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    update:
                      description: |-
                        update is what happens to a child that differs from what sync wants. Omitted, it is InPlaceOrRecreate for
                        ConfigMaps, Secrets, role bindings, and priority, runtime, ingress and storage classes, and InPlace for other kinds.
                      enum:
                      - InPlace
                      - InPlaceOrRecreate
                      - Recreate
                      - OnDelete
                      - RollingRecreate
                      - RollingInPlace
                      type: string
                    version:
                      description: version is the one that sync reads and writes.
                        Omit it for the one that the cluster prefers.
                      maxLength: 63
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  required:
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: 'statusChecks needs update: RollingRecreate or RollingInPlace'
                    rule: '!has(self.statusChecks) || has(self.update) && self.update
                      in [''RollingRecreate'', ''RollingInPlace'']'
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              customize:
                description: |-
                  customize names the objects that sync and finalize get as related. In Starlark it is the function customize(parent).
                  Omit it for none.
                properties:
                  http:
                    description: http is a server that speaks the format of Metacontroller's
                      hooks, and answers 200.
                    properties:
                      basicAuth:
                        description: basicAuth is sent in the header Authorization.
                        properties:
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          passwordKey:
                            description: passwordKey is the entry with the password.
                              Defaults to password.
                            maxLength: 253
                            type: string
                          usernameKey:
                            description: usernameKey is the entry with the name. Defaults
                              to username.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                      bearerToken:
                        description: bearerToken is sent in the header Authorization.
                        properties:
                          key:
                            description: key is the entry with the token. Defaults
                              to token.
                            maxLength: 253
                            type: string
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          scheme:
                            description: scheme is the word before the token. Defaults
                              to Bearer.
                            maxLength: 63
                            pattern: ^[A-Za-z][-A-Za-z0-9]*$
                            type: string
                        required:
                        - name
                        type: object
                      caBundle:
                        description: caBundle holds the PEM certificates to trust,
                          in base64. Omit it to trust the system's.
                        format: byte
                        maxLength: 262144
                        type: string
                      caBundleFrom:
                        description: caBundleFrom has the PEM certificates to trust,
                          in place of caBundle.
                        properties:
                          key:
                            description: key is the entry with the certificates. Defaults
                              to ca.crt.
                            maxLength: 253
                            type: string
                          kind:
                            description: kind is Secret or ConfigMap.
                            enum:
                            - Secret
                            - ConfigMap
                            type: string
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      clientCertificate:
                        description: clientCertificate is shown to a server that asks
                          for one.
                        properties:
                          certKey:
                            description: certKey is the entry with the certificate.
                              Defaults to tls.crt.
                            maxLength: 253
                            type: string
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          privateKeyKey:
                            description: privateKeyKey is the entry with the private
                              key. Defaults to tls.key.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                      secretRef:
                        description: secretRef names the key that signs each call,
                          as Standard Webhooks describes. Omit it for unsigned calls.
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
                        description: service is a Service to post to, by its name
                          in the cluster's DNS.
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
                      timeout:
                        description: timeout bounds one call. Defaults to 30s.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 1ms to 10m, such as 10s
                          rule: self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1ms') && duration(self)
                            <= duration('10m')
                      url:
                        description: url is where to post. Redirects are not followed.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http:// or https:// URL with no user,
                            password or fragment
                          rule: self.matches('^https?://[^/?#@]+([/?][^#]*)?$') &&
                            isURL(self)
                    type: object
                    x-kubernetes-validations:
                    - message: set at most one of bearerToken and basicAuth
                      rule: '!has(self.bearerToken) || !has(self.basicAuth)'
                    - message: set at most one of caBundle and caBundleFrom
                      rule: '!has(self.caBundle) || !has(self.caBundleFrom)'
                    - message: set exactly one of url and service
                      rule: has(self.url) != has(self.service)
                  keys:
                    description: |-
                      keys says how children and related objects are named in a request. With v1, the default, an object in its parent's
                      namespace is "name". With v2 every namespaced object is "namespace/name".
                    enum:
                    - v1
                    - v2
                    type: string
                  starlark:
                    description: starlark defines the function, which returns the
                      response as a dict.
                    maxLength: 65536
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of starlark and http
                  rule: has(self.starlark) != has(self.http)
              finalize:
                description: |-
                  finalize is called instead of sync while a parent is being deleted or is no longer selected, until it answers finalized: true.
                  In Starlark it is the function finalize(parent, children). Omit it to leave the children to the garbage collector.
                properties:
                  http:
                    description: http is a server that speaks the format of Metacontroller's
                      hooks, and answers 200.
                    properties:
                      basicAuth:
                        description: basicAuth is sent in the header Authorization.
                        properties:
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          passwordKey:
                            description: passwordKey is the entry with the password.
                              Defaults to password.
                            maxLength: 253
                            type: string
                          usernameKey:
                            description: usernameKey is the entry with the name. Defaults
                              to username.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                      bearerToken:
                        description: bearerToken is sent in the header Authorization.
                        properties:
                          key:
                            description: key is the entry with the token. Defaults
                              to token.
                            maxLength: 253
                            type: string
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          scheme:
                            description: scheme is the word before the token. Defaults
                              to Bearer.
                            maxLength: 63
                            pattern: ^[A-Za-z][-A-Za-z0-9]*$
                            type: string
                        required:
                        - name
                        type: object
                      caBundle:
                        description: caBundle holds the PEM certificates to trust,
                          in base64. Omit it to trust the system's.
                        format: byte
                        maxLength: 262144
                        type: string
                      caBundleFrom:
                        description: caBundleFrom has the PEM certificates to trust,
                          in place of caBundle.
                        properties:
                          key:
                            description: key is the entry with the certificates. Defaults
                              to ca.crt.
                            maxLength: 253
                            type: string
                          kind:
                            description: kind is Secret or ConfigMap.
                            enum:
                            - Secret
                            - ConfigMap
                            type: string
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      clientCertificate:
                        description: clientCertificate is shown to a server that asks
                          for one.
                        properties:
                          certKey:
                            description: certKey is the entry with the certificate.
                              Defaults to tls.crt.
                            maxLength: 253
                            type: string
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          privateKeyKey:
                            description: privateKeyKey is the entry with the private
                              key. Defaults to tls.key.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                      secretRef:
                        description: secretRef names the key that signs each call,
                          as Standard Webhooks describes. Omit it for unsigned calls.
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
                        description: service is a Service to post to, by its name
                          in the cluster's DNS.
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
                      timeout:
                        description: timeout bounds one call. Defaults to 30s.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 1ms to 10m, such as 10s
                          rule: self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1ms') && duration(self)
                            <= duration('10m')
                      url:
                        description: url is where to post. Redirects are not followed.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http:// or https:// URL with no user,
                            password or fragment
                          rule: self.matches('^https?://[^/?#@]+([/?][^#]*)?$') &&
                            isURL(self)
                    type: object
                    x-kubernetes-validations:
                    - message: set at most one of bearerToken and basicAuth
                      rule: '!has(self.bearerToken) || !has(self.basicAuth)'
                    - message: set at most one of caBundle and caBundleFrom
                      rule: '!has(self.caBundle) || !has(self.caBundleFrom)'
                    - message: set exactly one of url and service
                      rule: has(self.url) != has(self.service)
                  keys:
                    description: |-
                      keys says how children and related objects are named in a request. With v1, the default, an object in its parent's
                      namespace is "name". With v2 every namespaced object is "namespace/name".
                    enum:
                    - v1
                    - v2
                    type: string
                  starlark:
                    description: starlark defines the function, which returns the
                      response as a dict.
                    maxLength: 65536
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of starlark and http
                  rule: has(self.starlark) != has(self.http)
              metacontroller:
                description: metacontroller is set by `interlock convert`, for servers
                  that rely on Metacontroller's behaviour.
                properties:
                  controller:
                    description: |-
                      controller is the CompositeController or DecoratorController, which servers get as controller.
                      Only its name has any other effect.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  generateSelector:
                    description: generateSelector gives each child the label controller-uid,
                      with its parent's UID.
                    type: boolean
                required:
                - controller
                type: object
              mode:
                description: |-
                  mode is Composite for the controller of a kind, and Decorator to add to objects that may have another controller.
                  It cannot be changed. Defaults to Composite.
                enum:
                - Composite
                - Decorator
                type: string
              parent:
                description: parent is the kind to reconcile, which need not exist
                  yet. Unless mode is Decorator, it is a custom resource with a status
                  subresource.
                properties:
                  annotationSelector:
                    description: annotationSelector chooses parents by their annotations.
                      With labelSelector, both must match.
                    properties:
                      matchAnnotations:
                        additionalProperties:
                          type: string
                        description: matchAnnotations must all be present, with these
                          values.
                        maxProperties: 64
                        type: object
                      matchExpressions:
                        description: matchExpressions must all hold.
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
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  group:
                    description: group is the kind's API group, without a version,
                      such as "apps". Omit it for the core group.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: must be an API group without a version, such as apps;
                        omit it for the core group
                      rule: self == '' || (self != 'v1' && !format.dns1123Subdomain().validate(self).hasValue())
                  ignoreStatusChanges:
                    description: ignoreStatusChanges spares the calls for a parent
                      of which only the status has changed.
                    type: boolean
                  kind:
                    description: kind is spelled as in a manifest, such as "Deployment".
                    maxLength: 63
                    pattern: ^[A-Za-z][-A-Za-z0-9]*$
                    type: string
                  labelSelector:
                    description: labelSelector chooses parents by their labels. Omit
                      both selectors for all objects of the kind.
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
                  version:
                    description: version is the one that sync reads and writes. Omit
                      it for the one that the cluster prefers.
                    maxLength: 63
                    pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - kind
                type: object
              relatedScope:
                description: |-
                  relatedScope is where the related objects of a namespaced parent may be. Cluster lets whoever writes a parent
                  reach other namespaces, as far as customize allows. Defaults to Namespace, the parent's own.
                enum:
                - Namespace
                - Cluster
                type: string
              resyncPeriod:
                description: resyncPeriod repeats sync for every parent. Omit it to
                  call sync only when a parent, a child or a related object changes.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 24h, such as 90s, 30m or
                    2h
                  rule: self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('1s') && duration(self) <= duration('24h')
              sync:
                description: |-
                  sync gives a parent's status, and all of its children. In Starlark it is the function sync(parent, children),
                  which may take related as a third parameter.
                properties:
                  http:
                    description: http is a server that speaks the format of Metacontroller's
                      hooks, and answers 200.
                    properties:
                      basicAuth:
                        description: basicAuth is sent in the header Authorization.
                        properties:
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          passwordKey:
                            description: passwordKey is the entry with the password.
                              Defaults to password.
                            maxLength: 253
                            type: string
                          usernameKey:
                            description: usernameKey is the entry with the name. Defaults
                              to username.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                      bearerToken:
                        description: bearerToken is sent in the header Authorization.
                        properties:
                          key:
                            description: key is the entry with the token. Defaults
                              to token.
                            maxLength: 253
                            type: string
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          scheme:
                            description: scheme is the word before the token. Defaults
                              to Bearer.
                            maxLength: 63
                            pattern: ^[A-Za-z][-A-Za-z0-9]*$
                            type: string
                        required:
                        - name
                        type: object
                      caBundle:
                        description: caBundle holds the PEM certificates to trust,
                          in base64. Omit it to trust the system's.
                        format: byte
                        maxLength: 262144
                        type: string
                      caBundleFrom:
                        description: caBundleFrom has the PEM certificates to trust,
                          in place of caBundle.
                        properties:
                          key:
                            description: key is the entry with the certificates. Defaults
                              to ca.crt.
                            maxLength: 253
                            type: string
                          kind:
                            description: kind is Secret or ConfigMap.
                            enum:
                            - Secret
                            - ConfigMap
                            type: string
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      clientCertificate:
                        description: clientCertificate is shown to a server that asks
                          for one.
                        properties:
                          certKey:
                            description: certKey is the entry with the certificate.
                              Defaults to tls.crt.
                            maxLength: 253
                            type: string
                          name:
                            description: name is its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: namespace defaults to the operator's. In
                              another, the operator needs the right to get it.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          privateKeyKey:
                            description: privateKeyKey is the entry with the private
                              key. Defaults to tls.key.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                      secretRef:
                        description: secretRef names the key that signs each call,
                          as Standard Webhooks describes. Omit it for unsigned calls.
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
                        description: service is a Service to post to, by its name
                          in the cluster's DNS.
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
                      timeout:
                        description: timeout bounds one call. Defaults to 30s.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration from 1ms to 10m, such as 10s
                          rule: self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) >= duration('1ms') && duration(self)
                            <= duration('10m')
                      url:
                        description: url is where to post. Redirects are not followed.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be an http:// or https:// URL with no user,
                            password or fragment
                          rule: self.matches('^https?://[^/?#@]+([/?][^#]*)?$') &&
                            isURL(self)
                    type: object
                    x-kubernetes-validations:
                    - message: set at most one of bearerToken and basicAuth
                      rule: '!has(self.bearerToken) || !has(self.basicAuth)'
                    - message: set at most one of caBundle and caBundleFrom
                      rule: '!has(self.caBundle) || !has(self.caBundleFrom)'
                    - message: set exactly one of url and service
                      rule: has(self.url) != has(self.service)
                  keys:
                    description: |-
                      keys says how children and related objects are named in a request. With v1, the default, an object in its parent's
                      namespace is "name". With v2 every namespaced object is "namespace/name".
                    enum:
                    - v1
                    - v2
                    type: string
                  starlark:
                    description: starlark defines the function, which returns the
                      response as a dict.
                    maxLength: 65536
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of starlark and http
                  rule: has(self.starlark) != has(self.http)
            required:
            - parent
            - sync
            type: object
            x-kubernetes-validations:
            - message: mode cannot be changed; delete the Reconciler and create it
                again
              rule: (has(self.mode) && self.mode == 'Decorator') == (has(oldSelf.mode)
                && oldSelf.mode == 'Decorator')
            - message: relatedScope needs customize
              rule: has(self.customize) || !has(self.relatedScope)
          status:
            description: ReconcilerStatus says whether the controller runs.
            properties:
              childKinds:
                description: childKinds are those that it has last run with, and whose
                  objects a paused parent may hold.
                items:
                  description: |-
                    GroupKind specifies a Group and a Kind, but does not force a version.  This is useful for identifying
                    concepts during lookup stages without having partially valid types
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                  required:
                  - group
                  - kind
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              children:
                description: children is spec.children on one line, for display.
                type: string
              conditions:
                description: 'conditions has one entry, Ready: True while the controller
                  runs.'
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
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              parent:
                description: parent is the kind that this Reconciler has taken on,
                  and whose objects may have its finalizer.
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
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a Reconciler's name may have at most 63 characters
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
