---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: interlockmachines.interlock.dev
spec:
  group: interlock.dev
  names:
    categories:
    - interlock
    - cluster-api
    kind: InterlockMachine
    listKind: InterlockMachineList
    plural: interlockmachines
    singular: interlockmachine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.driver
      name: Driver
      type: string
    - jsonPath: .spec.providerID
      name: ProviderID
      type: string
    - jsonPath: .status.nodeName
      name: Node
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
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          InterlockMachine is one instance of a MachineDriver, and the Node that runs on it.
          It works alone, and as a Cluster API infrastructure machine.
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
            description: InterlockMachineSpec says which instance a machine is, or
              how to make one.
            properties:
              bootstrapSecretName:
                description: |-
                  bootstrapSecretName is a Secret in this namespace whose key "value" the instance gets as its user data.
                  Under Cluster API it is ignored, and the Machine's bootstrap data is used.
                maxLength: 253
                type: string
              driver:
                description: driver is the name of a MachineDriver that allows this
                  namespace. It cannot be changed.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: driver cannot be changed; make another machine
                  rule: self == oldSelf
              parameters:
                description: parameters go to the driver when it creates the instance.
                  Its documentation says which there are.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              providerID:
                description: |-
                  providerID ties this machine to its instance and its Node, and must equal the Node's spec.providerID byte for byte.
                  The controller sets it once the instance exists, and changes it if it replaces the instance. Set it yourself,
                  beforehand, to adopt an instance. Read it once status.initialization.provisioned is true: until then it is empty,
                  or a claim that has not been checked. It is in spec so that it survives a move or a restore.
                maxLength: 512
                minLength: 1
                type: string
              recreatePolicy:
                description: |-
                  recreatePolicy says what happens when the instance vanishes. Omitted, it is Never.
                  Under Cluster API, which never links another Node, it is always Never.
                enum:
                - Never
                - Always
                type: string
            required:
            - driver
            type: object
            x-kubernetes-validations:
            - message: providerID cannot be removed, since it is the only link to
                the instance
              rule: '!has(oldSelf.providerID) || has(self.providerID)'
          status:
            description: InterlockMachineStatus can all be rebuilt from the spec and
              the driver.
            properties:
              addresses:
                description: addresses are those that the driver knows of.
                items:
                  description: MachineAddress is a way to reach an instance.
                  properties:
                    address:
                      maxLength: 256
                      type: string
                    type:
                      enum:
                      - Hostname
                      - ExternalIP
                      - InternalIP
                      - ExternalDNS
                      - InternalDNS
                      type: string
                  required:
                  - address
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: conditions are Ready and Paused, and Conflict while another
                  machine claims the same providerID.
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
              initialization:
                description: initialization is as Cluster API's contract has it.
                properties:
                  provisioned:
                    description: provisioned is true once spec.providerID is known
                      to be this machine's instance.
                    type: boolean
                type: object
              nodeName:
                description: nodeName is the Node that has the same providerID.
                type: string
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              providerID:
                description: providerID is the last spec.providerID that was found
                  to be this machine's instance.
                maxLength: 512
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
