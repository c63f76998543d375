package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// HookRun records one event on one object. The operator creates it, or else a move. Others may only append decisions.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=interlock
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.spec.event`
// +kubebuilder:selectablefield:JSONPath=`.spec.object.kind`
// +kubebuilder:selectablefield:JSONPath=`.spec.object.namespace`
// +kubebuilder:selectablefield:JSONPath=`.spec.object.name`
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Event,type=string,JSONPath=`.spec.event`
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.spec.object.kind`
// +kubebuilder:printcolumn:name=Namespace,type=string,JSONPath=`.spec.object.namespace`
// +kubebuilder:printcolumn:name=Object,type=string,JSONPath=`.spec.object.name`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Held By",type=string,JSONPath=`.status.heldBy`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Requester,type=string,priority=1,JSONPath=`.spec.requester`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.message`
type HookRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec HookRunSpec `json:"spec"`
	// +optional
	Status HookRunStatus `json:"status,omitzero"`
}

// HookRunSpec says what was asked for, by whom, and what people have decided about it.
type HookRunSpec struct {
	// event is what is about to happen.
	// +required
	Event Event `json:"event"`

	// object is what it is about to happen to.
	// +required
	Object ObjectReference `json:"object"`

	// hold is Reconcile if the event is stored, and the object paused. It is absent otherwise.
	// +optional
	Hold Hold `json:"hold,omitempty"`

	// mode is Audit if the run only records what would have been held. It is absent otherwise.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// bypass is set if the run only records that its requester used the verb bypass to go past its Hooks.
	// +optional
	Bypass Bypass `json:"bypass,omitempty"`

	// change is the content that a pass covers. Runs for a delete have none.
	// +optional
	Change *RunChange `json:"change,omitempty"`

	// release is set if the run is for a whole release. Its object is then the Kustomization, or has group helm.sh and kind Release.
	// +optional
	Release *RunRelease `json:"release,omitempty"`

	// contentDigest is a fingerprint of the object to be deleted, without its metadata, status and replicas.
	// A pass also covers later generations that have the same.
	// +optional
	ContentDigest string `json:"contentDigest,omitempty"`

	// deletedWith is the namespace or CRD whose delete started the run. The passes of such runs age together.
	// +optional
	DeletedWith *ObjectReference `json:"deletedWith,omitempty"`

	// requester is the user whose request started the run.
	// +optional
	Requester string `json:"requester,omitempty"`

	// sequence orders the runs of one event on one object. A later run supersedes one that has not ended.
	// +optional
	Sequence int64 `json:"sequence,omitempty"`

	// hooks are the Hooks that selected the object, with their settings when the run began.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=256
	Hooks []RunHook `json:"hooks,omitempty"`

	// hookNamespace is set if hooks are the LocalHooks of that namespace. They never share a run with Hooks.
	// +optional
	HookNamespace string `json:"hookNamespace,omitempty"`

	// waiter is a controller that was turned away, and is woken when the run passes.
	// +optional
	Waiter *Waiter `json:"waiter,omitempty"`

	// decisions can only be appended to, one in each write, by a user with the verb approve or skip on the Hook.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Decisions []Decision `json:"decisions,omitempty"`
}

// Bypass is what the verb bypass was used for.
// +kubebuilder:validation:Enum=Move;Selection;Waiver
type Bypass string

const (
	// BypassMove is a create or delete of an object that is being moved between clusters.
	BypassMove Bypass = "Move"
	// BypassSelection is a write that changed whether a Hook selects an object.
	BypassSelection Bypass = "Selection"
	// BypassWaiver is the granting of a Waiver, which is the run's object.
	BypassWaiver Bypass = "Waiver"
)

// RunChange tells one change to an object from another.
type RunChange struct {
	// base is a fingerprint of what the change starts from. A create has none.
	// +optional
	Base string `json:"base,omitempty"`

	// digest is a fingerprint of the new content, apart from what replicas says.
	// +optional
	Digest string `json:"digest,omitempty"`

	// fields are those that a held request changes. A pass covers them also after a change elsewhere in the object.
	// They are left out if they take more than 64 KiB, and a pass then covers only base and digest.
	// +optional
	// +listType=atomic
	Fields []ChangedField `json:"fields,omitempty"`

	// selection is true if the write is held because it changes whether the run's Hooks select the object.
	// +optional
	Selection bool `json:"selection,omitempty"`

	// replicas is set if the change scales the object.
	// +optional
	Replicas *Replicas `json:"replicas,omitempty"`

	// versions is set at the steps of a Cluster's upgrade.
	// +optional
	Versions *Versions `json:"versions,omitempty"`

	// generated is true for a create by generateName. The object's name is then that prefix,
	// and a pass covers every object of the same owner and content.
	// +optional
	Generated bool `json:"generated,omitempty"`

	// owner is the controlling owner of an object that is to be created.
	// +optional
	Owner *metav1.OwnerReference `json:"owner,omitempty"`

	// patch is what a held request asks for: a JSON merge patch to the stored object, or the whole of a new one.
	// It has no values of a Secret.
	// +optional
	// +structType=atomic
	// +kubebuilder:pruning:PreserveUnknownFields
	Patch *runtime.RawExtension `json:"patch,omitempty"`

	// revert is the JSON merge patch that would undo a change which is stored already.
	// +optional
	// +structType=atomic
	// +kubebuilder:pruning:PreserveUnknownFields
	Revert *runtime.RawExtension `json:"revert,omitempty"`

	// objects are those that a release changes. While the run of a GitOps controller is open, its dry runs add to them.
	// +optional
	// +listType=atomic
	Objects []ReleaseObject `json:"objects,omitempty"`

	// diff is a unified diff of the object's YAML, for an update. It has no values of a Secret.
	// +optional
	Diff string `json:"diff,omitempty"`

	// trimmed is set once the run is only kept as a record. It then has no fields and no patch, and only the start of each diff.
	// +optional
	Trimmed bool `json:"trimmed,omitempty"`

	// size is that of fields, patch, revert, objects and diff, in bytes. It is absent once the run is trimmed.
	// +optional
	Size int64 `json:"size,omitempty"`
}

// ChangedField is one field of a change. It has fingerprints for values, so it shows nothing of a Secret but its keys.
type ChangedField struct {
	// path is the field's JSONPath.
	// +required
	Path string `json:"path"`
	// from is absent if the change adds the field.
	// +optional
	From string `json:"from,omitempty"`
	// to is absent if the change removes the field.
	// +optional
	To string `json:"to,omitempty"`
}

// Versions are those of Kubernetes.
type Versions struct {
	// from is absent once the step is done.
	// +optional
	From string `json:"from,omitempty"`
	// +required
	To string `json:"to"`
}

// Replicas is a change of scale.
type Replicas struct {
	// from is the old count.
	// +required
	From int64 `json:"from"`
	// to is the new count.
	// +required
	To int64 `json:"to"`
}

// ObjectReference identifies one object. One that is yet to be created has no UID.
type ObjectReference struct {
	// +required
	APIVersion string `json:"apiVersion"`
	// +required
	Kind string `json:"kind"`
	// resource is the kind's plural name.
	// +optional
	Resource string `json:"resource,omitempty"`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// +optional
	Name string `json:"name,omitempty"`
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// generation is the object's when the run began. Kinds that count no generations omit it.
	// +optional
	Generation int64 `json:"generation,omitempty"`
}

// RunHook is a Hook's part in a run. Its fields mean what they do in the Hook, with defaults filled in.
type RunHook struct {
	// +required
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// +required
	UID types.UID `json:"uid"`
	// +required
	Subscriber SubscriberType `json:"subscriber"`
	// +optional
	Order int32 `json:"order,omitempty"`
	// +required
	Timeout metav1.Duration `json:"timeout"`
	// +required
	FailurePolicy FailurePolicy `json:"failurePolicy"`
	// +required
	ValidFor metav1.Duration `json:"validFor"`
	// +optional
	AllowSelfApprove bool `json:"allowSelfApprove,omitempty"`
	// +optional
	AllowSelfSkip bool `json:"allowSelfSkip,omitempty"`
	// +optional
	Message string `json:"message,omitempty"`
	// approvers is how many different users must approve or skip an approval. Absent means one.
	// +optional
	Approvers int32 `json:"approvers,omitempty"`
	// hiddenRequester is set if approvers counts one more, since Kubernetes does not say who asked.
	// +optional
	HiddenRequester bool `json:"hiddenRequester,omitempty"`
	// +optional
	RequireReason bool `json:"requireReason,omitempty"`
	// notify names the targets that are told of this run.
	// +optional
	// +listType=atomic
	Notify []string `json:"notify,omitempty"`
	// waiver is set if one passed the Hook when the run began.
	// +optional
	Waiver *RunWaiver `json:"waiver,omitempty"`
	// carriedOver is set if the Hook has passed for the same request in an earlier run, and is not asked again.
	// +optional
	CarriedOver *CarriedPass `json:"carriedOver,omitempty"`
}

// CarriedPass is a Hook's pass from an earlier run, which had not lapsed when this one began.
type CarriedPass struct {
	// run is the one in which the Hook was asked.
	// +required
	Run string `json:"run"`
	// reason is that of the Hook's condition there.
	// +required
	Reason string `json:"reason"`
	// message is that of the Hook's condition there.
	// +optional
	Message string `json:"message,omitempty"`
	// by are the users who approved or skipped the Hook there.
	// +optional
	// +listType=atomic
	By []string `json:"by,omitempty"`
	// validUntil is when the pass lapses, not counting the time that this run's http and job steps take.
	// +required
	ValidUntil metav1.Time `json:"validUntil"`
}

// Waiter is a controller whose request was answered at once, and which may not ask again for a long time.
type Waiter struct {
	// user is the controller's user name.
	// +required
	User string `json:"user"`
	// propagationPolicy is the one that its delete asked for.
	// +optional
	PropagationPolicy *metav1.DeletionPropagation `json:"propagationPolicy,omitempty"`
}

// Decision is one user's word on one Hook of a run.
type Decision struct {
	// hook is the name of a Hook in spec.hooks.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Hook string `json:"hook"`

	// action is what the user decided.
	// +required
	Action Action `json:"action"`

	// user must be the name under which the write is authenticated.
	// +required
	// +kubebuilder:validation:MaxLength=1024
	User string `json:"user"`

	// reason is shown to the requester.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason,omitempty"`
}

// Action is a kind of decision.
// +kubebuilder:validation:Enum=Approve;Deny;Skip;Retry;Explain
type Action string

const (
	// ActionApprove counts towards an approval, even before its turn.
	ActionApprove Action = "Approve"
	// ActionDeny refuses a run that is still running.
	ActionDeny Action = "Deny"
	// ActionSkip passes a Hook that has not finished, or has refused.
	ActionSkip Action = "Skip"
	// ActionRetry starts a Hook that has refused again, with a new deadline.
	ActionRetry Action = "Retry"
	// ActionExplain decides nothing. By it the requester, and nobody else, gives a reason once.
	ActionExplain Action = "Explain"
)

// Phase is where a run stands.
// +kubebuilder:validation:Enum=Running;Passed;Refused
type Phase string

// The phases. Passed is final. A Refused run can be reopened by Skip or Retry, unless it was cancelled.
const (
	PhaseRunning Phase = "Running"
	PhasePassed  Phase = "Passed"
	PhaseRefused Phase = "Refused"
)

// Cancellation is why a run ended with no verdict from its Hooks.
type Cancellation string

// The causes of cancellation.
const (
	CancelledObjectGone Cancellation = "ObjectGone"
	CancelledSuperseded Cancellation = "Superseded"
	CancelledDisarmed   Cancellation = "Disarmed"
	// CancelledReleased means that the object no longer waits: its change was undone, or its hold removed.
	CancelledReleased Cancellation = "Released"
)

// HookRunStatus is the run's progress. Only the operator writes it.
type HookRunStatus struct {
	// phase is absent for a moment after creation, which means Running.
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// message says in one line what the run waits for, or how it ended.
	// +optional
	Message string `json:"message,omitempty"`

	// heldBy names the Hooks that the run waits for or was refused by, for display.
	// +optional
	HeldBy string `json:"heldBy,omitempty"`

	// conditions has one entry for each Hook, whose type is the Hook's name:
	// Unknown until it ends, then True if it lets the object go on and False if it refuses.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// steps has the times of each Hook whose turn has come.
	// +optional
	// +listType=map
	// +listMapKey=hook
	Steps []Step `json:"steps,omitempty"`

	// observedDecisions counts the entries of spec.decisions that this status takes into account.
	// +optional
	ObservedDecisions int `json:"observedDecisions,omitempty"`

	// cancelled is set on a run that no longer matters. Its phase is Refused, but it refuses no request.
	// +optional
	Cancelled Cancellation `json:"cancelled,omitempty"`

	// completedAt is when the run passed or was refused.
	// +optional
	CompletedAt *metav1.Time `json:"completedAt,omitempty"`

	// validUntil is when the refusal lapses, or the first of the Hooks' passes. After that a request starts a new run,
	// which asks only the Hooks whose pass has lapsed. A refusal of what is stored already does not lapse.
	// +optional
	ValidUntil *metav1.Time `json:"validUntil,omitempty"`

	// admittedGeneration is the object's generation when the pass first let a change through.
	// The pass does not cover that change a second time, once it has been undone.
	// +optional
	AdmittedGeneration *int64 `json:"admittedGeneration,omitempty"`

	// release is how far the run's release has got.
	// +optional
	Release ReleaseStatus `json:"release,omitzero"`

	// waivers has, by Hook, the Waiver that has passed it.
	// +optional
	Waivers map[string]RunWaiver `json:"waivers,omitempty"`

	// admission is the request that the pass has let through. It is recorded for the history.
	// +optional
	Admission *Admission `json:"admission,omitempty"`

	// transitions are all that has happened to the run, in order. They have the time of each decision.
	// +optional
	// +listType=atomic
	Transitions []Transition `json:"transitions,omitempty"`

	// delivered counts the transitions that each consumer has had: "history", and HOOK/TARGET for each target.
	// +optional
	Delivered map[string]int32 `json:"delivered,omitempty"`

	// historyCut is on the oldest run in a namespace's history, once others have been collected. It is the end of the latest of those.
	// +optional
	HistoryCut *metav1.Time `json:"historyCut,omitempty"`

	// woken is true once spec.waiter has been dealt with.
	// +optional
	Woken bool `json:"woken,omitempty"`
}

// Step is a Hook's latest attempt in a run.
type Step struct {
	// hook is the Hook's name.
	// +required
	Hook string `json:"hook"`
	// attempt starts at 1, and rises when a decision reopens the run. Repeated calls share one attempt.
	// +required
	Attempt int32 `json:"attempt"`
	// startedAt is when the attempt began.
	// +required
	StartedAt metav1.Time `json:"startedAt"`
	// deadline is when the failure policy applies.
	// +required
	Deadline metav1.Time `json:"deadline"`
	// job is the only Job whose end counts for this attempt.
	// +optional
	Job JobReference `json:"job,omitzero"`
	// log is the end of the log of a Job that failed.
	// +optional
	Log string `json:"log,omitempty"`
}

// JobReference identifies a Job that the operator made.
type JobReference struct {
	// +required
	Namespace string `json:"namespace"`
	// +required
	Name string `json:"name"`
	// +required
	UID types.UID `json:"uid"`
}

// HookRunList is a list of HookRuns.
//
// +kubebuilder:object:root=true
type HookRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []HookRun `json:"items"`
}
