---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: profiles.interlock.dev
spec:
  group: interlock.dev
  names:
    categories:
    - interlock
    kind: Profile
    listKind: ProfileList
    plural: profiles
    singular: profile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.kinds
      name: Kinds
      type: string
    - jsonPath: .spec.report
      name: Report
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
        description: Profile teaches Interlock about kinds. Each section is optional,
          and is looked up on its own.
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
            description: ProfileSpec says which kinds the Profile is about, and what
              there is to know of them.
            properties:
              children:
                description: children finds what hangs from an object, beyond ownerReferences.
                items:
                  description: Relation finds objects from one object, by CEL on `object`.
                    An expression that reads an absent field finds none.
                  properties:
                    kinds:
                      description: kinds are those in which to look for the labels.
                        Omit it for all.
                      items:
                        description: KindPattern matches kinds by group and name,
                          or by category.
                        properties:
                          category:
                            description: category matches the kinds that `kubectl
                              get CATEGORY` lists.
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
                      type: array
                      x-kubernetes-list-type: atomic
                    labels:
                      description: labels gives a map of labels, all of which a related
                        object has. An empty map finds none.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    namespaces:
                      description: |-
                        namespaces gives a list of the namespaces in which to look for the labels, besides the object's own.
                        An empty name stands for cluster-scoped objects.
                      maxLength: 4096
                      type: string
                    refs:
                      description: |-
                        refs gives a list of maps with kind and name, and optionally namespace, and group or apiVersion.
                        The namespace defaults to the object's, and the group to the core group.
                      maxLength: 4096
                      minLength: 1
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: set either refs alone, or labels with optional kinds
                      and namespaces
                    rule: 'has(self.refs) ? !has(self.labels) && !has(self.kinds)
                      && !has(self.namespaces) : has(self.labels)'
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              kinds:
                description: kinds are the kinds that the Profile covers. They need
                  not exist yet.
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
              move:
                description: move says which objects `interlock move` must refuse.
                properties:
                  message:
                    description: message says why, and what to do instead.
                    maxLength: 256
                    type: string
                  refuseWhen:
                    description: refuseWhen is a CEL condition on `object`. Where
                      it is true, or cannot be evaluated, the move is refused.
                    maxLength: 4096
                    minLength: 1
                    type: string
                required:
                - refuseWhen
                type: object
              pause:
                description: pause is the switch that stops the kind's controller,
                  and leaves its workloads running.
                properties:
                  annotation:
                    description: annotation is an annotation that is set to a value.
                    properties:
                      anyValue:
                        description: anyValue says that the controller looks only
                          for the key, so that even "false" pauses.
                        type: boolean
                      key:
                        description: key is the annotation's or label's key.
                        maxLength: 317
                        type: string
                      value:
                        description: value is what Interlock writes. Omitted, it is
                          empty.
                        maxLength: 256
                        type: string
                    required:
                    - key
                    type: object
                  confirmed:
                    description: |-
                      confirmed is a CEL condition on `object` that is true once the controller has acknowledged the switch.
                      Omit it if the controller gives no sign.
                    maxLength: 4096
                    type: string
                  effect:
                    description: effect tells people what the switch does, if that
                      is less or more than stopping the controller.
                    maxLength: 256
                    type: string
                  field:
                    description: field is a field that is set to a value.
                    properties:
                      path:
                        description: path is the field's names joined by dots, such
                          as "spec.paused".
                        maxLength: 512
                        pattern: ^[-_A-Za-z0-9]+(\.[-_A-Za-z0-9]+){0,7}$
                        type: string
                        x-kubernetes-validations:
                        - message: must be outside metadata and status
                          rule: '!self.matches(''^(apiVersion|kind|metadata|status)([.]|$)'')'
                      value:
                        description: value is a boolean, a string, a number or a list.
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - path
                    - value
                    type: object
                  freezes:
                    description: freezes are the changes that the controller does
                      not act on while the switch is on. Omit it for all three.
                    items:
                      description: Change is something that a controller acts on.
                      enum:
                      - Create
                      - Update
                      - Scale
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  label:
                    description: label is a label that is set to a value.
                    properties:
                      anyValue:
                        description: anyValue says that the controller looks only
                          for the key, so that even "false" pauses.
                        type: boolean
                      key:
                        description: key is the annotation's or label's key.
                        maxLength: 317
                        type: string
                      value:
                        description: value is what Interlock writes. Omitted, it is
                          empty.
                        maxLength: 256
                        type: string
                    required:
                    - key
                    type: object
                  onDelete:
                    description: onDelete is what happens to an object that is deleted
                      while the switch is on. Omitted, it is Unknown.
                    enum:
                    - Waits
                    - Orphans
                    - Proceeds
                    - Unknown
                    type: string
                  onResume:
                    description: onResume is for a controller that does not go back
                      to work when the switch is put back. Omit it if it does.
                    properties:
                      message:
                        description: message says what does not happen after a resume,
                          and what to do about it.
                        maxLength: 256
                        minLength: 1
                        type: string
                      when:
                        description: when is a CEL condition on `object`, as it is
                          with the switch put back. Omit it for all objects.
                        maxLength: 4096
                        type: string
                    required:
                    - message
                    type: object
                  setByOwner:
                    description: |-
                      setByOwner is a CEL condition on `object` that is true if its owner's controller sets this switch, and puts it back.
                      A pause of a tree then leaves the switch to that controller, unless the object is the root.
                    maxLength: 4096
                    type: string
                  when:
                    description: when is a CEL condition on `object`. Where it is
                      false, the object has no such switch. Omit it for all objects.
                    maxLength: 4096
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of field, annotation and label
                  rule: '[has(self.field), has(self.annotation), has(self.label)].exists_one(x,
                    x)'
              points:
                description: |-
                  points are the moments at which the kind's controller waits for hook annotations of its own to go.
                  Hooks name them as events.
                items:
                  description: Point is a moment at which a controller waits while
                    its object has an annotation with a certain prefix.
                  properties:
                    annotationPrefix:
                      description: annotationPrefix is the part of the annotation's
                        key before the slash.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    name:
                      description: name is the event's, such as PreDrain.
                      maxLength: 63
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                      x-kubernetes-validations:
                      - message: must not be Finalize, or begin with Before or After
                        rule: '!self.matches(''^(Before|After|Finalize$)'')'
                    reached:
                      description: reached is a CEL condition on `object` that is
                        true while the controller waits there.
                      maxLength: 4096
                      minLength: 1
                      type: string
                  required:
                  - annotationPrefix
                  - name
                  - reached
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: each point needs an annotationPrefix of its own
                  rule: self.all(a, self.exists_one(b, a.annotationPrefix == b.annotationPrefix))
              ready:
                description: ready says how an object shows that it is done.
                properties:
                  cel:
                    description: cel judges by CEL expressions on `object`.
                    properties:
                      failed:
                        description: failed is true if the object will not become
                          ready unless someone acts. It ends a wait.
                        maxLength: 4096
                        type: string
                      failing:
                        description: |-
                          failing is true while the object has an error that its controller may still overcome.
                          The state is Failed, but a wait goes on.
                        maxLength: 4096
                        type: string
                      message:
                        description: message gives the text to show. Without it, or
                          if it gives none, the fields that were read are shown.
                        maxLength: 4096
                        type: string
                      progressing:
                        description: progressing is true while neither failed nor
                          ready can be trusted.
                        maxLength: 4096
                        type: string
                      ready:
                        description: ready is true when the object is done.
                        maxLength: 4096
                        minLength: 1
                        type: string
                      suspended:
                        description: suspended is true while the object is paused
                          on purpose.
                        maxLength: 4096
                        type: string
                    required:
                    - ready
                    type: object
                  failOn:
                    description: failOn makes the object Failed when any of these
                      fields matches.
                    items:
                      description: FieldMatch compares a field with a value, as text.
                      properties:
                        fieldQuery:
                          description: |-
                            fieldQuery is a JSONPath (RFC 9535), such as "$.status.conditions[?(@.type=='Ready')].status".
                            If it finds several values, waitFor needs all to match, and failOn any.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        fieldValue:
                          description: fieldValue is the text to compare with, case
                            included. Omit it to match any value.
                          maxLength: 1024
                          type: string
                      required:
                      - fieldQuery
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  lua:
                    description: |-
                      lua is a health script as for Argo CD. It reads `obj`, and returns a table with status and message.
                      Healthy is Ready. Degraded is Failed, but a wait goes on.
                    maxLength: 65536
                    minLength: 1
                    type: string
                  starlark:
                    description: |-
                      starlark defines is_done(resource) or is_done(resource, associated), which returns a dict with done,
                      successful and message. associated are the object's descendants, without Secrets.
                    maxLength: 65536
                    minLength: 1
                    type: string
                  waitFor:
                    description: waitFor makes the object Ready when all of these
                      fields match.
                    items:
                      description: FieldMatch compares a field with a value, as text.
                      properties:
                        fieldQuery:
                          description: |-
                            fieldQuery is a JSONPath (RFC 9535), such as "$.status.conditions[?(@.type=='Ready')].status".
                            If it finds several values, waitFor needs all to match, and failOn any.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        fieldValue:
                          description: fieldValue is the text to compare with, case
                            included. Omit it to match any value.
                          maxLength: 1024
                          type: string
                      required:
                      - fieldQuery
                      type: object
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-validations:
                - message: set exactly one of cel, waitFor, starlark and lua
                  rule: '[has(self.cel), has(self.waitFor), has(self.starlark), has(self.lua)].exists_one(x,
                    x)'
                - message: failOn goes with waitFor
                  rule: '!has(self.failOn) || has(self.waitFor)'
              references:
                description: references finds what an object needs but does not own.
                  A move copies those along.
                items:
                  description: Relation finds objects from one object, by CEL on `object`.
                    An expression that reads an absent field finds none.
                  properties:
                    kinds:
                      description: kinds are those in which to look for the labels.
                        Omit it for all.
                      items:
                        description: KindPattern matches kinds by group and name,
                          or by category.
                        properties:
                          category:
                            description: category matches the kinds that `kubectl
                              get CATEGORY` lists.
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
                      type: array
                      x-kubernetes-list-type: atomic
                    labels:
                      description: labels gives a map of labels, all of which a related
                        object has. An empty map finds none.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    namespaces:
                      description: |-
                        namespaces gives a list of the namespaces in which to look for the labels, besides the object's own.
                        An empty name stands for cluster-scoped objects.
                      maxLength: 4096
                      type: string
                    refs:
                      description: |-
                        refs gives a list of maps with kind and name, and optionally namespace, and group or apiVersion.
                        The namespace defaults to the object's, and the group to the core group.
                      maxLength: 4096
                      minLength: 1
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: set either refs alone, or labels with optional kinds
                      and namespaces
                    rule: 'has(self.refs) ? !has(self.labels) && !has(self.kinds)
                      && !has(self.namespaces) : has(self.labels)'
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              release:
                description: release says how the kind's controller applies releases.
                  The Profile must name its kinds in full.
                properties:
                  applied:
                    description: applied is a CEL condition on `object` that is true
                      once that revision has been applied in full.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  applier:
                    description: applier is CEL on `object` that gives the user name
                      under which the controller writes.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  generation:
                    description: |-
                      generation is CEL on `object` that gives a value which changes with its spec, for a kind whose metadata.generation
                      also counts writes of its status.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  memberAnnotation:
                    description: memberAnnotation is the same for a controller that
                      uses an annotation.
                    maxLength: 317
                    minLength: 1
                    type: string
                  memberLabel:
                    description: memberLabel is the key of a label that the controller
                      puts on each object that it applies.
                    maxLength: 317
                    minLength: 1
                    type: string
                  owner:
                    description: owner is CEL on `member` that gives the `namespace`
                      and `name` of the object whose release it belongs to.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  retry:
                    description: retry is the annotation that makes the controller
                      try again.
                    properties:
                      key:
                        maxLength: 317
                        minLength: 1
                        type: string
                      value:
                        description: value defaults to the current time.
                        maxLength: 256
                        type: string
                    required:
                    - key
                    type: object
                  revision:
                    description: |-
                      revision is CEL on `object` that gives the revision which is being applied. The controller must store that
                      before its first write. Omit it for a controller that runs Helm, whose records say what a release is.
                    maxLength: 4096
                    minLength: 1
                    type: string
                required:
                - owner
                type: object
                x-kubernetes-validations:
                - message: set exactly one of memberLabel and memberAnnotation
                  rule: has(self.memberLabel) != has(self.memberAnnotation)
                - message: set revision, applier and applied together, or none of
                    them for a controller that runs Helm
                  rule: has(self.revision) == has(self.applier) && has(self.revision)
                    == has(self.applied)
              report:
                description: report has the operator publish verdicts in the objects'
                  annotations, for other tools.
                enum:
                - Annotated
                - All
                type: string
              stop:
                description: stop is a switch that stops workloads or traffic. It
                  is used only on request.
                properties:
                  annotation:
                    description: annotation is an annotation that is set to a value.
                    properties:
                      anyValue:
                        description: anyValue says that the controller looks only
                          for the key, so that even "false" pauses.
                        type: boolean
                      key:
                        description: key is the annotation's or label's key.
                        maxLength: 317
                        type: string
                      value:
                        description: value is what Interlock writes. Omitted, it is
                          empty.
                        maxLength: 256
                        type: string
                    required:
                    - key
                    type: object
                  confirmed:
                    description: |-
                      confirmed is a CEL condition on `object` that is true once the controller has acknowledged the switch.
                      Omit it if the controller gives no sign.
                    maxLength: 4096
                    type: string
                  effect:
                    description: effect tells people what the switch does, if that
                      is less or more than stopping the controller.
                    maxLength: 256
                    type: string
                  field:
                    description: field is a field that is set to a value.
                    properties:
                      path:
                        description: path is the field's names joined by dots, such
                          as "spec.paused".
                        maxLength: 512
                        pattern: ^[-_A-Za-z0-9]+(\.[-_A-Za-z0-9]+){0,7}$
                        type: string
                        x-kubernetes-validations:
                        - message: must be outside metadata and status
                          rule: '!self.matches(''^(apiVersion|kind|metadata|status)([.]|$)'')'
                      value:
                        description: value is a boolean, a string, a number or a list.
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - path
                    - value
                    type: object
                  freezes:
                    description: freezes are the changes that the controller does
                      not act on while the switch is on. Omit it for all three.
                    items:
                      description: Change is something that a controller acts on.
                      enum:
                      - Create
                      - Update
                      - Scale
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  label:
                    description: label is a label that is set to a value.
                    properties:
                      anyValue:
                        description: anyValue says that the controller looks only
                          for the key, so that even "false" pauses.
                        type: boolean
                      key:
                        description: key is the annotation's or label's key.
                        maxLength: 317
                        type: string
                      value:
                        description: value is what Interlock writes. Omitted, it is
                          empty.
                        maxLength: 256
                        type: string
                    required:
                    - key
                    type: object
                  onDelete:
                    description: onDelete is what happens to an object that is deleted
                      while the switch is on. Omitted, it is Unknown.
                    enum:
                    - Waits
                    - Orphans
                    - Proceeds
                    - Unknown
                    type: string
                  onResume:
                    description: onResume is for a controller that does not go back
                      to work when the switch is put back. Omit it if it does.
                    properties:
                      message:
                        description: message says what does not happen after a resume,
                          and what to do about it.
                        maxLength: 256
                        minLength: 1
                        type: string
                      when:
                        description: when is a CEL condition on `object`, as it is
                          with the switch put back. Omit it for all objects.
                        maxLength: 4096
                        type: string
                    required:
                    - message
                    type: object
                  setByOwner:
                    description: |-
                      setByOwner is a CEL condition on `object` that is true if its owner's controller sets this switch, and puts it back.
                      A pause of a tree then leaves the switch to that controller, unless the object is the root.
                    maxLength: 4096
                    type: string
                  when:
                    description: when is a CEL condition on `object`. Where it is
                      false, the object has no such switch. Omit it for all objects.
                    maxLength: 4096
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of field, annotation and label
                  rule: '[has(self.field), has(self.annotation), has(self.label)].exists_one(x,
                    x)'
            required:
            - kinds
            type: object
          status:
            description: ProfileStatus says whether the Profile is in effect.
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
              kinds:
                description: kinds is spec.kinds on one line, for display.
                type: string
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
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
