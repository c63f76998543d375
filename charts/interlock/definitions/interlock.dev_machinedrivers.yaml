---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: machinedrivers.interlock.dev
spec:
  group: interlock.dev
  names:
    categories:
    - interlock
    kind: MachineDriver
    listKind: MachineDriverList
    plural: machinedrivers
    singular: machinedriver
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.instances
      name: Instances
      type: integer
    - jsonPath: .status.unclaimedCount
      name: Unclaimed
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
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: MachineDriver is a server that creates, gets, deletes and lists
          the instances of InterlockMachines.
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
            description: MachineDriverSpec says where the driver is, and who may use
              it.
            properties:
              adoptNamespaces:
                description: |-
                  adoptNamespaces are those whose machines may also take, and so delete, an instance that was not made for them.
                  "*" stands for all. Omit it for none.
                items:
                  maxLength: 63
                  type: string
                maxItems: 1024
                type: array
                x-kubernetes-list-type: set
              http:
                description: http is the driver's server.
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
              namespaces:
                description: namespaces are those whose machines may use the driver.
                  "*" stands for all.
                items:
                  maxLength: 63
                  type: string
                maxItems: 1024
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              pollInterval:
                default: 30s
                description: pollInterval is how often the driver is asked for its
                  instances, and so how soon one that vanishes is noticed.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 1h, such as 30s or 5m
                  rule: self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('1s') && duration(self) <= duration('1h')
            required:
            - http
            - namespaces
            type: object
          status:
            description: MachineDriverStatus says whether the driver answers, and
              what it has.
            properties:
              conditions:
                description: 'conditions has one entry, Ready: True while the driver
                  answers.'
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
              instances:
                description: instances counts all that the driver has.
                format: int32
                type: integer
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              unclaimed:
                description: unclaimed has the providerIDs of the first hundred of
                  those.
                items:
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              unclaimedCount:
                description: unclaimedCount counts the instances that no machine claims.
                  They are never deleted.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
