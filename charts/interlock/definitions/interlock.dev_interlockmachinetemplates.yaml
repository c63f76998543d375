---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: interlockmachinetemplates.interlock.dev
spec:
  group: interlock.dev
  names:
    categories:
    - interlock
    - cluster-api
    kind: InterlockMachineTemplate
    listKind: InterlockMachineTemplateList
    plural: interlockmachinetemplates
    singular: interlockmachinetemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: InterlockMachineTemplate is what Cluster API clones for each
          Machine.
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
            description: InterlockMachineTemplateSpec has the machine to clone.
            properties:
              template:
                description: MachineTemplate is an InterlockMachine that has no instance.
                properties:
                  metadata:
                    description: TemplateMetadata is what each clone gets.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    description: InterlockMachineSpec says which instance a machine
                      is, or how to make one.
                    properties:
                      bootstrapSecretName:
                        description: |-
                          bootstrapSecretName is a Secret in this namespace whose key "value" the instance gets as its user data.
                          Under Cluster API it is ignored, and the Machine's bootstrap data is used.
                        maxLength: 253
                        type: string
                      driver:
                        description: driver is the name of a MachineDriver that allows
                          this namespace. It cannot be changed.
                        maxLength: 253
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: driver cannot be changed; make another machine
                          rule: self == oldSelf
                      parameters:
                        description: parameters go to the driver when it creates the
                          instance. Its documentation says which there are.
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
                    - message: a template cannot have a providerID, since all its
                        machines would claim one instance
                      rule: '!has(self.providerID)'
                    - message: providerID cannot be removed, since it is the only
                        link to the instance
                      rule: '!has(oldSelf.providerID) || has(self.providerID)'
                required:
                - spec
                type: object
            required:
            - template
            type: object
          status:
            description: |-
              InterlockMachineTemplateStatus is what the driver says of a machine that does not exist yet.
              The cluster autoscaler needs it to scale a MachineDeployment up from zero.
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: capacity is what the machine's Node will have, such as
                  cpu and memory.
                type: object
              message:
                description: message says why the capacity is missing, or could not
                  be checked.
                type: string
              nodeInfo:
                description: NodeInfo has the platform of a machine's Node.
                properties:
                  architecture:
                    description: architecture is as in the label kubernetes.io/arch.
                    type: string
                  operatingSystem:
                    description: operatingSystem is as in the label kubernetes.io/os.
                    type: string
                type: object
              observedGeneration:
                description: observedGeneration is the generation that the driver
                  was last asked about.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
