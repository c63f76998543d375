---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: waivers.interlock.dev
spec:
  group: interlock.dev
  names:
    categories:
    - interlock
    kind: Waiver
    listKind: WaiverList
    plural: waivers
    singular: waiver
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.hook
      name: Hook
      type: string
    - jsonPath: .spec.to
      name: To
      type: string
    - jsonPath: .status.grantedBy
      name: Granted By
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Waiver passes one Hook in its namespace, until it expires or
          is deleted. Creating it takes the verb bypass on that Hook.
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
            description: WaiverSpec says which Hook is passed, for whom, for how long
              and why.
            properties:
              duration:
                description: 'duration is how long the Waiver lasts, from its creation:
                  1s to 24h.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 1s to 24h, such as 30m or 2h
                  rule: self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('1s') && duration(self) <= duration('24h')
              hook:
                description: hook is the Hook's name.
                maxLength: 63
                minLength: 1
                type: string
              local:
                description: local is true if hook is a LocalHook of this namespace.
                type: boolean
              reason:
                description: reason is announced and recorded.
                maxLength: 1024
                minLength: 1
                type: string
              to:
                description: to is the one user whose requests pass. Omit it for all.
                maxLength: 1024
                type: string
            required:
            - duration
            - hook
            - reason
            type: object
            x-kubernetes-validations:
            - message: a Waiver cannot be changed; delete it, and grant another
              rule: self == oldSelf
          status:
            description: WaiverStatus is set by the operator as the Waiver is created.
            properties:
              expiresAt:
                description: expiresAt is when it stops passing requests. It is deleted
                  soon after.
                format: date-time
                type: string
              grantedBy:
                description: grantedBy is the user who created it.
                type: string
              signature:
                description: signature proves that the operator has checked that user's
                  rights. Without it the Waiver passes nothing.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
