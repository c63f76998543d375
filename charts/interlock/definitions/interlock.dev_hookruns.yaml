---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: hookruns.interlock.dev
spec:
  group: interlock.dev
  names:
    categories:
    - interlock
    kind: HookRun
    listKind: HookRunList
    plural: hookruns
    singular: hookrun
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.event
      name: Event
      type: string
    - jsonPath: .spec.object.kind
      name: Kind
      type: string
    - jsonPath: .spec.object.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.object.name
      name: Object
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.heldBy
      name: Held By
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.requester
      name: Requester
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HookRun records one event on one object. The operator creates
          it, or else a move. Others may only append decisions.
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
            description: HookRunSpec says what was asked for, by whom, and what people
              have decided about it.
            properties:
              bypass:
                description: bypass is set if the run only records that its requester
                  used the verb bypass to go past its Hooks.
                enum:
                - Move
                - Selection
                - Waiver
                type: string
              change:
                description: change is the content that a pass covers. Runs for a
                  delete have none.
                properties:
                  base:
                    description: base is a fingerprint of what the change starts from.
                      A create has none.
                    type: string
                  diff:
                    description: diff is a unified diff of the object's YAML, for
                      an update. It has no values of a Secret.
                    type: string
                  digest:
                    description: digest is a fingerprint of the new content, apart
                      from what replicas says.
                    type: string
                  fields:
                    description: |-
                      fields are those that a held request changes. A pass covers them also after a change elsewhere in the object.
                      They are left out if they take more than 64 KiB, and a pass then covers only base and digest.
                    items:
                      description: ChangedField is one field of a change. It has fingerprints
                        for values, so it shows nothing of a Secret but its keys.
                      properties:
                        from:
                          description: from is absent if the change adds the field.
                          type: string
                        path:
                          description: path is the field's JSONPath.
                          type: string
                        to:
                          description: to is absent if the change removes the field.
                          type: string
                      required:
                      - path
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  generated:
                    description: |-
                      generated is true for a create by generateName. The object's name is then that prefix,
                      and a pass covers every object of the same owner and content.
                    type: boolean
                  objects:
                    description: objects are those that a release changes. While the
                      run of a GitOps controller is open, its dry runs add to them.
                    items:
                      description: ReleaseObject is an object that a release changes.
                      properties:
                        action:
                          description: ObjectAction is what a release does to one
                            object.
                          enum:
                          - Create
                          - Update
                          - Delete
                          - Hook
                          type: string
                        diff:
                          description: diff is a unified diff of the object's YAML.
                            It has no values of a Secret.
                          type: string
                        digest:
                          description: digest is a fingerprint of what a GitOps controller
                            asks for. A pass covers no other content for this object.
                          type: string
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        truncated:
                          description: truncated is set if the run had no room for
                            the whole diff.
                          type: boolean
                      required:
                      - action
                      - kind
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  owner:
                    description: owner is the controlling owner of an object that
                      is to be created.
                    properties:
                      apiVersion:
                        description: API version of the referent.
                        type: string
                      blockOwnerDeletion:
                        description: |-
                          If true, AND if the owner has the "foregroundDeletion" finalizer, then
                          the owner cannot be deleted from the key-value store until this
                          reference is removed.
                          See https://kubernetes.io/docs/concepts/architecture/garbage-collection/#foreground-deletion
                          for how the garbage collector interacts with this field and enforces the foreground deletion.
                          Defaults to false.
                          To set this field, a user needs "delete" permission of the owner,
                          otherwise 422 (Unprocessable Entity) will be returned.
                        type: boolean
                      controller:
                        description: If true, this reference points to the managing
                          controller.
                        type: boolean
                      kind:
                        description: |-
                          Kind of the referent.
                          More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                        type: string
                      name:
                        description: |-
                          Name of the referent.
                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names#names
                        type: string
                      uid:
                        description: |-
                          UID of the referent.
                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names#uids
                        type: string
                    required:
                    - apiVersion
                    - kind
                    - name
                    - uid
                    type: object
                    x-kubernetes-map-type: atomic
                  patch:
                    description: |-
                      patch is what a held request asks for: a JSON merge patch to the stored object, or the whole of a new one.
                      It has no values of a Secret.
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-preserve-unknown-fields: true
                  replicas:
                    description: replicas is set if the change scales the object.
                    properties:
                      from:
                        description: from is the old count.
                        format: int64
                        type: integer
                      to:
                        description: to is the new count.
                        format: int64
                        type: integer
                    required:
                    - from
                    - to
                    type: object
                  revert:
                    description: revert is the JSON merge patch that would undo a
                      change which is stored already.
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-preserve-unknown-fields: true
                  selection:
                    description: selection is true if the write is held because it
                      changes whether the run's Hooks select the object.
                    type: boolean
                  size:
                    description: size is that of fields, patch, revert, objects and
                      diff, in bytes. It is absent once the run is trimmed.
                    format: int64
                    type: integer
                  trimmed:
                    description: trimmed is set once the run is only kept as a record.
                      It then has no fields and no patch, and only the start of each
                      diff.
                    type: boolean
                  versions:
                    description: versions is set at the steps of a Cluster's upgrade.
                    properties:
                      from:
                        description: from is absent once the step is done.
                        type: string
                      to:
                        type: string
                    required:
                    - to
                    type: object
                type: object
              contentDigest:
                description: |-
                  contentDigest is a fingerprint of the object to be deleted, without its metadata, status and replicas.
                  A pass also covers later generations that have the same.
                type: string
              decisions:
                description: decisions can only be appended to, one in each write,
                  by a user with the verb approve or skip on the Hook.
                items:
                  description: Decision is one user's word on one Hook of a run.
                  properties:
                    action:
                      description: action is what the user decided.
                      enum:
                      - Approve
                      - Deny
                      - Skip
                      - Retry
                      - Explain
                      type: string
                    hook:
                      description: hook is the name of a Hook in spec.hooks.
                      maxLength: 63
                      type: string
                    reason:
                      description: reason is shown to the requester.
                      maxLength: 1024
                      type: string
                    user:
                      description: user must be the name under which the write is
                        authenticated.
                      maxLength: 1024
                      type: string
                  required:
                  - action
                  - hook
                  - user
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              deletedWith:
                description: deletedWith is the namespace or CRD whose delete started
                  the run. The passes of such runs age together.
                properties:
                  apiVersion:
                    type: string
                  generation:
                    description: generation is the object's when the run began. Kinds
                      that count no generations omit it.
                    format: int64
                    type: integer
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                  resource:
                    description: resource is the kind's plural name.
                    type: string
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                required:
                - apiVersion
                - kind
                type: object
              event:
                description: event is what is about to happen.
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
              hold:
                description: hold is Reconcile if the event is stored, and the object
                  paused. It is absent otherwise.
                enum:
                - Request
                - Reconcile
                type: string
              hookNamespace:
                description: hookNamespace is set if hooks are the LocalHooks of that
                  namespace. They never share a run with Hooks.
                type: string
              hooks:
                description: hooks are the Hooks that selected the object, with their
                  settings when the run began.
                items:
                  description: RunHook is a Hook's part in a run. Its fields mean
                    what they do in the Hook, with defaults filled in.
                  properties:
                    allowSelfApprove:
                      type: boolean
                    allowSelfSkip:
                      type: boolean
                    approvers:
                      description: approvers is how many different users must approve
                        or skip an approval. Absent means one.
                      format: int32
                      type: integer
                    carriedOver:
                      description: carriedOver is set if the Hook has passed for the
                        same request in an earlier run, and is not asked again.
                      properties:
                        by:
                          description: by are the users who approved or skipped the
                            Hook there.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        message:
                          description: message is that of the Hook's condition there.
                          type: string
                        reason:
                          description: reason is that of the Hook's condition there.
                          type: string
                        run:
                          description: run is the one in which the Hook was asked.
                          type: string
                        validUntil:
                          description: validUntil is when the pass lapses, not counting
                            the time that this run's http and job steps take.
                          format: date-time
                          type: string
                      required:
                      - reason
                      - run
                      - validUntil
                      type: object
                    failurePolicy:
                      description: FailurePolicy says what a timeout or an outage
                        means.
                      enum:
                      - Ignore
                      - Fail
                      type: string
                    hiddenRequester:
                      description: hiddenRequester is set if approvers counts one
                        more, since Kubernetes does not say who asked.
                      type: boolean
                    message:
                      type: string
                    name:
                      maxLength: 63
                      type: string
                    notify:
                      description: notify names the targets that are told of this
                        run.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    order:
                      format: int32
                      type: integer
                    requireReason:
                      type: boolean
                    subscriber:
                      description: SubscriberType names the field of a Hook that holds
                        its subscriber.
                      type: string
                    timeout:
                      type: string
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    validFor:
                      type: string
                    waiver:
                      description: waiver is set if one passed the Hook when the run
                        began.
                      properties:
                        expiresAt:
                          format: date-time
                          type: string
                        grantedBy:
                          type: string
                        name:
                          type: string
                        reason:
                          type: string
                        to:
                          type: string
                      required:
                      - expiresAt
                      - grantedBy
                      - name
                      - reason
                      type: object
                  required:
                  - failurePolicy
                  - name
                  - subscriber
                  - timeout
                  - uid
                  - validFor
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              mode:
                description: mode is Audit if the run only records what would have
                  been held. It is absent otherwise.
                enum:
                - Enforce
                - Audit
                type: string
              object:
                description: object is what it is about to happen to.
                properties:
                  apiVersion:
                    type: string
                  generation:
                    description: generation is the object's when the run began. Kinds
                      that count no generations omit it.
                    format: int64
                    type: integer
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                  resource:
                    description: resource is the kind's plural name.
                    type: string
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                required:
                - apiVersion
                - kind
                type: object
              release:
                description: release is set if the run is for a whole release. Its
                  object is then the Kustomization, or has group helm.sh and kind
                  Release.
                properties:
                  appliedBy:
                    description: appliedBy is the object whose controller is made
                      to try again, such as a Kustomization or a HelmRelease.
                    properties:
                      apiVersion:
                        type: string
                      generation:
                        description: generation is the object's when the run began.
                          Kinds that count no generations omit it.
                        format: int64
                        type: integer
                      kind:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      resource:
                        description: resource is the kind's plural name.
                        type: string
                      uid:
                        description: |-
                          UID is a type that holds unique ID values, including UUIDs.  Because we
                          don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                          intent and helps make sure that UIDs and names do not get conflated.
                        type: string
                    required:
                    - apiVersion
                    - kind
                    type: object
                  chart:
                    description: chart is the name and version that Helm's record
                      gives.
                    type: string
                  clusterWide:
                    description: |-
                      clusterWide is set if a pass also covers selected objects outside the run's namespace.
                      A decision then needs its verb cluster-wide.
                    type: boolean
                  operation:
                    description: Operation is what a release does.
                    enum:
                    - Install
                    - Upgrade
                    - Rollback
                    - Uninstall
                    - Apply
                    - Delete
                    type: string
                  previousRevision:
                    description: previousRevision is the number of the Helm record
                      that the changes start from.
                    type: string
                  revision:
                    description: revision is the number of Helm's new record, or the
                      revision of the source that is to be applied.
                    type: string
                  unreadable:
                    description: unreadable says why Helm's record cannot be read.
                      A pass then covers the record, and none of the objects.
                    type: string
                required:
                - operation
                type: object
              requester:
                description: requester is the user whose request started the run.
                type: string
              sequence:
                description: sequence orders the runs of one event on one object.
                  A later run supersedes one that has not ended.
                format: int64
                type: integer
              waiter:
                description: waiter is a controller that was turned away, and is woken
                  when the run passes.
                properties:
                  propagationPolicy:
                    description: propagationPolicy is the one that its delete asked
                      for.
                    type: string
                  user:
                    description: user is the controller's user name.
                    type: string
                required:
                - user
                type: object
            required:
            - event
            - object
            type: object
          status:
            description: HookRunStatus is the run's progress. Only the operator writes
              it.
            properties:
              admission:
                description: admission is the request that the pass has let through.
                  It is recorded for the history.
                properties:
                  time:
                    format: date-time
                    type: string
                  user:
                    description: user made the request.
                    type: string
                  written:
                    description: written is true once the operator has seen the object
                      as the request asked, and false if it has given up looking.
                    type: boolean
                required:
                - time
                - user
                type: object
              admittedGeneration:
                description: |-
                  admittedGeneration is the object's generation when the pass first let a change through.
                  The pass does not cover that change a second time, once it has been undone.
                format: int64
                type: integer
              cancelled:
                description: cancelled is set on a run that no longer matters. Its
                  phase is Refused, but it refuses no request.
                type: string
              completedAt:
                description: completedAt is when the run passed or was refused.
                format: date-time
                type: string
              conditions:
                description: |-
                  conditions has one entry for each Hook, whose type is the Hook's name:
                  Unknown until it ends, then True if it lets the object go on and False if it refuses.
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
              delivered:
                additionalProperties:
                  format: int32
                  type: integer
                description: 'delivered counts the transitions that each consumer
                  has had: "history", and HOOK/TARGET for each target.'
                type: object
              heldBy:
                description: heldBy names the Hooks that the run waits for or was
                  refused by, for display.
                type: string
              historyCut:
                description: historyCut is on the oldest run in a namespace's history,
                  once others have been collected. It is the end of the latest of
                  those.
                format: date-time
                type: string
              message:
                description: message says in one line what the run waits for, or how
                  it ended.
                type: string
              observedDecisions:
                description: observedDecisions counts the entries of spec.decisions
                  that this status takes into account.
                type: integer
              phase:
                description: phase is absent for a moment after creation, which means
                  Running.
                enum:
                - Running
                - Passed
                - Refused
                type: string
              release:
                description: release is how far the run's release has got.
                properties:
                  begunAt:
                    description: begunAt is when its first write was admitted. The
                      others pass for an hour from then.
                    format: date-time
                    type: string
                  digest:
                    description: digest is a fingerprint of that record's manifest
                      and hooks.
                    type: string
                  ended:
                    description: ended is true once Helm has finished. The pass then
                      covers nothing more.
                    type: boolean
                  retried:
                    description: retried is true once the GitOps controller has been
                      made to try again, so that its dry runs show the changes.
                    type: boolean
                  revision:
                    description: revision is the number of the Helm record that was
                      admitted.
                    type: string
                type: object
              steps:
                description: steps has the times of each Hook whose turn has come.
                items:
                  description: Step is a Hook's latest attempt in a run.
                  properties:
                    attempt:
                      description: attempt starts at 1, and rises when a decision
                        reopens the run. Repeated calls share one attempt.
                      format: int32
                      type: integer
                    deadline:
                      description: deadline is when the failure policy applies.
                      format: date-time
                      type: string
                    hook:
                      description: hook is the Hook's name.
                      type: string
                    job:
                      description: job is the only Job whose end counts for this attempt.
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        uid:
                          description: |-
                            UID is a type that holds unique ID values, including UUIDs.  Because we
                            don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                            intent and helps make sure that UIDs and names do not get conflated.
                          type: string
                      required:
                      - name
                      - namespace
                      - uid
                      type: object
                    log:
                      description: log is the end of the log of a Job that failed.
                      type: string
                    startedAt:
                      description: startedAt is when the attempt began.
                      format: date-time
                      type: string
                  required:
                  - attempt
                  - deadline
                  - hook
                  - startedAt
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - hook
                x-kubernetes-list-type: map
              transitions:
                description: transitions are all that has happened to the run, in
                  order. They have the time of each decision.
                items:
                  description: Transition is one entry in a run's record.
                  properties:
                    decision:
                      description: decision is the index in spec.decisions, for Decided.
                      format: int32
                      type: integer
                    hook:
                      description: hook is the one that was waived.
                      type: string
                    message:
                      description: message says what the run waits for, or why it
                        was waived, refused or cancelled.
                      type: string
                    time:
                      description: time is by the operator's clock.
                      format: date-time
                      type: string
                    type:
                      description: type is Started, Waiting, Decided, Waived, Bypassed,
                        Passed, Refused, Cancelled, Admitted or Written.
                      type: string
                    user:
                      description: user is who granted the Waiver, bypassed the Hooks,
                        or made the request that was admitted.
                      type: string
                  required:
                  - time
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              validUntil:
                description: |-
                  validUntil is when the refusal lapses, or the first of the Hooks' passes. After that a request starts a new run,
                  which asks only the Hooks whose pass has lapsed. A refusal of what is stored already does not lapse.
                format: date-time
                type: string
              waivers:
                additionalProperties:
                  description: RunWaiver is a Waiver, as a run records it.
                  properties:
                    expiresAt:
                      format: date-time
                      type: string
                    grantedBy:
                      type: string
                    name:
                      type: string
                    reason:
                      type: string
                    to:
                      type: string
                  required:
                  - expiresAt
                  - grantedBy
                  - name
                  - reason
                  type: object
                description: waivers has, by Hook, the Waiver that has passed it.
                type: object
              woken:
                description: woken is true once spec.waiter has been dealt with.
                type: boolean
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.event
    - jsonPath: .spec.object.kind
    - jsonPath: .spec.object.namespace
    - jsonPath: .spec.object.name
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
