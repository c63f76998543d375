package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Hook runs one step at a lifecycle event of the objects that it selects, and holds them until the step ends.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=interlock
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 63",message="a Hook's name may have at most 63 characters"
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=`.status.target`
// +kubebuilder:printcolumn:name=Events,type=string,JSONPath=`.status.events`
// +kubebuilder:printcolumn:name=Order,type=integer,JSONPath=`.spec.order`
// +kubebuilder:printcolumn:name=Subscriber,type=string,JSONPath=`.status.subscriber`
// +kubebuilder:printcolumn:name=Timeout,type=string,JSONPath=`.status.timeout`
// +kubebuilder:printcolumn:name=Policy,type=string,JSONPath=`.status.failurePolicy`
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Window,type=string,JSONPath=`.status.window`
// +kubebuilder:printcolumn:name=Hold,type=string,priority=1,JSONPath=`.spec.hold`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Hook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec HookSpec `json:"spec"`
	// +optional
	Status HookStatus `json:"status,omitzero"`
}

// HookSpec says which objects wait, at which events, and for whom.
//
// +kubebuilder:validation:XValidation:rule="[has(self.http), has(self.job), has(self.approval), has(self.until), has(self.window)].exists_one(x, x)",message="set exactly one subscriber: http, job, approval, until or window"
// +kubebuilder:validation:XValidation:rule="self.?per.orValue('Object') != 'Release' || self.?hold.orValue('Request') != 'Reconcile' && self.events.all(e, e in ['BeforeCreate', 'BeforeUpdate', 'BeforeScaleUp', 'BeforeScaleDown', 'BeforeDelete'])",message="per: Release needs hold: Request, and takes only the events BeforeCreate, BeforeUpdate, BeforeScaleUp, BeforeScaleDown and BeforeDelete"
type HookSpec struct {
	// target selects the objects.
	// +required
	// +kubebuilder:validation:XValidation:rule="has(self.kinds) ? !has(self.kind) && !has(self.group) : has(self.kind)",message="set either kind, with its group, or kinds"
	Target Target `json:"target"`

	// events are the moments at which the subscriber runs: BeforeCreate, BeforeUpdate, BeforeScaleUp, BeforeScaleDown, BeforeDelete,
	// Finalize, AfterReady, BeforeMove, a point in the Profile of the kind, or a lifecycle hook of Cluster API.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Events []Event `json:"events"`

	// per Release has the writes of a Helm release, or of a Flux Kustomization's revision, share one run, which is asked
	// before the first of them is stored. A write that belongs to no release is held on its own, as under Object.
	// +optional
	// +kubebuilder:default=Object
	Per Per `json:"per,omitempty"`

	// hold is how the object waits to be created, changed, scaled or deleted. Request keeps the request waiting in
	// admission, and stores nothing until the hooks pass. Reconcile stores the change at once, with the object paused.
	// +optional
	// +kubebuilder:default=Request
	Hold Hold `json:"hold,omitempty"`

	// mode Audit records a run for what the Hook would have held, and holds and calls nothing.
	// +optional
	// +kubebuilder:default=Enforce
	Mode Mode `json:"mode,omitempty"`

	// order places this Hook among the others of a run: lower first, equal together.
	// +optional
	// +kubebuilder:default=0
	Order int32 `json:"order,omitempty"`

	// timeout is how long the subscriber has, over all calls, from the moment that its turn comes.
	// Defaults to 10m, to 24h for an approval, and to 720h for a window.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('720h')",message="must be a duration from 1s to 720h, such as 90s, 10m or 48h"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// failurePolicy applies at a timeout, or while the operator is down. Ignore lets the object go on, and Fail refuses.
	// A subscriber's own "no" refuses under both. Defaults to Fail for BeforeDelete, an approval, until or a window, and else to Ignore.
	// +optional
	FailurePolicy FailurePolicy `json:"failurePolicy,omitempty"`

	// validFor is how long this Hook's pass lasts, from the end of its own step, and how long a denial stands.
	// +optional
	// +kubebuilder:default="30m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,7}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be a duration from 1s to 24h, such as 90s, 30m or 2h"
	ValidFor *metav1.Duration `json:"validFor,omitempty"`

	// ignore lists, as JSONPaths, values that may differ between the request that passed and its repeat, such as a
	// random annotation. The value of kubectl's restartedAt annotation may always differ.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=1024
	Ignore []string `json:"ignore,omitempty"`

	// exempt names those whose requests this Hook never holds. The API server applies it, so also while the operator is down.
	// +optional
	Exempt Exempt `json:"exempt,omitzero"`

	// message is shown to whoever this Hook holds or refuses.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Message string `json:"message,omitempty"`

	// requireReason refuses a decision on this Hook that gives no reason.
	// +optional
	RequireReason bool `json:"requireReason,omitempty"`

	// notify lists who hears when a run waits for a person, gets a decision, ends or is bypassed.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Notify []NotifyTarget `json:"notify,omitempty"`

	// allowSelfSkip lets whoever made a request skip this Hook for it. They still need the verb skip.
	// +optional
	AllowSelfSkip bool `json:"allowSelfSkip,omitempty"`

	// http posts the event to a server.
	// +optional
	HTTP *HTTPSubscriber `json:"http,omitempty"`

	// job runs a Job, and waits for it to complete.
	// +optional
	Job *JobSubscriber `json:"job,omitempty"`

	// approval waits for someone who has the verb approve on this Hook.
	// +optional
	Approval *ApprovalSubscriber `json:"approval,omitempty"`

	// until waits for a CEL condition on `object`, the live object, and `now`, the time.
	// While a create is held as a request, `object` is the one that was asked for. It is checked again at the write.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Until string `json:"until,omitempty"`

	// window lets writes through only at certain times. It is judged at the write, or at a release's first.
	// +optional
	Window *WindowSubscriber `json:"window,omitempty"`
}

// Exempt is a set of requesters.
type Exempt struct {
	// users are user names. A service account's is system:serviceaccount:NAMESPACE:NAME.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	Users []string `json:"users,omitempty"`

	// groups are group names.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	Groups []string `json:"groups,omitempty"`
}

// FailurePolicyFor returns failurePolicy, or its default at event.
func (s *HookSpec) FailurePolicyFor(event Event) FailurePolicy {
	switch {
	case s.FailurePolicy != "":
		return s.FailurePolicy
	case event == BeforeDelete, s.Approval != nil, s.Until != "", s.Window != nil:
		return FailurePolicyFail
	}
	return FailurePolicyIgnore
}

// Event is a moment in an object's life: one of those below, or a point in the Profile of the object's kind.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z0-9]*$`
// +kubebuilder:validation:XValidation:rule="!self.matches('^(Before|After)') || self in ['BeforeCreate', 'BeforeUpdate', 'BeforeScaleUp', 'BeforeScaleDown', 'BeforeDelete', 'AfterReady', 'BeforeMove', 'BeforeClusterCreate', 'AfterControlPlaneInitialized', 'BeforeClusterUpgrade', 'BeforeControlPlaneUpgrade', 'AfterControlPlaneUpgrade', 'BeforeWorkersUpgrade', 'AfterWorkersUpgrade', 'AfterClusterUpgrade', 'BeforeClusterDelete']",message="Unsupported value: use BeforeCreate, BeforeUpdate, BeforeScaleUp, BeforeScaleDown, BeforeDelete, Finalize, AfterReady, BeforeMove, a lifecycle hook of Cluster API, or a point of the kind's Profile"
type Event string

const (
	// BeforeCreate comes before an object is created.
	BeforeCreate Event = "BeforeCreate"
	// BeforeUpdate comes before a change to anything but metadata and status. Scaling is such a change.
	BeforeUpdate Event = "BeforeUpdate"
	// BeforeScaleUp comes before the replicas rise, through /scale or through the object.
	BeforeScaleUp Event = "BeforeScaleUp"
	// BeforeScaleDown comes before the replicas fall, through /scale or through the object.
	BeforeScaleDown Event = "BeforeScaleDown"
	// BeforeDelete comes before an object is deleted, whoever deletes it and by whatever way.
	BeforeDelete Event = "BeforeDelete"
	// Finalize comes once a delete is accepted. A finalizer keeps the object, but does not stop its controller.
	Finalize Event = "Finalize"
	// AfterReady comes when an object is Ready after its creation or a change. Nothing waits for it.
	AfterReady Event = "AfterReady"
	// BeforeMove comes before `interlock move` takes an object to another cluster.
	BeforeMove Event = "BeforeMove"
)

// The lifecycle hooks of Cluster API's Runtime SDK, for Clusters that are built from a ClusterClass.
// Its topology controller waits for all but AfterControlPlaneInitialized.
const (
	BeforeClusterCreate          Event = "BeforeClusterCreate"
	AfterControlPlaneInitialized Event = "AfterControlPlaneInitialized"
	BeforeClusterUpgrade         Event = "BeforeClusterUpgrade"
	BeforeControlPlaneUpgrade    Event = "BeforeControlPlaneUpgrade"
	AfterControlPlaneUpgrade     Event = "AfterControlPlaneUpgrade"
	BeforeWorkersUpgrade         Event = "BeforeWorkersUpgrade"
	AfterWorkersUpgrade          Event = "AfterWorkersUpgrade"
	AfterClusterUpgrade          Event = "AfterClusterUpgrade"
	BeforeClusterDelete          Event = "BeforeClusterDelete"
)

// Hold is a way to make an object wait.
// +kubebuilder:validation:Enum=Request;Reconcile
type Hold string

const (
	// HoldRequest keeps the request waiting in admission.
	HoldRequest Hold = "Request"
	// HoldReconcile accepts the request, and pauses the object's controller.
	HoldReconcile Hold = "Reconcile"
)

// Mode says whether a Hook acts, or only records.
// +kubebuilder:validation:Enum=Enforce;Audit
type Mode string

// The modes.
const (
	ModeEnforce Mode = "Enforce"
	ModeAudit   Mode = "Audit"
)

// FailurePolicy says what a timeout or an outage means.
// +kubebuilder:validation:Enum=Ignore;Fail
type FailurePolicy string

// The failure policies.
const (
	FailurePolicyIgnore FailurePolicy = "Ignore"
	FailurePolicyFail   FailurePolicy = "Fail"
)

// HookStatus says whether the Hook is in effect, and with which settings once defaults are filled in.
type HookStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has Ready, which is True once the API server has been seen to enforce the Hook. With notify, it also has
	// Notifying, which is False while a target fails.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// resource is what the target's kind last resolved to. It keeps the guard up while discovery fails.
	// +optional
	Resource *TargetResource `json:"resource,omitempty"`

	// resources is the same for each kind that target.kinds names.
	// +optional
	// +listType=atomic
	Resources []TargetResource `json:"resources,omitempty"`

	// target is the kinds of spec.target on one line, for display.
	// +optional
	Target string `json:"target,omitempty"`

	// events is spec.events on one line, for display.
	// +optional
	Events string `json:"events,omitempty"`

	// subscriber is the type of the subscriber.
	// +optional
	Subscriber SubscriberType `json:"subscriber,omitempty"`

	// timeout is spec.timeout or its default, for display.
	// +optional
	Timeout string `json:"timeout,omitempty"`

	// failurePolicy is spec.failurePolicy or its default. Where the default differs between the Hook's events, it is Fail.
	// +optional
	FailurePolicy FailurePolicy `json:"failurePolicy,omitempty"`

	// window says whether the window is open, and until when, for display.
	// +optional
	Window string `json:"window,omitempty"`

	// notifyTest is the result of the latest `interlock notify --test`.
	// +optional
	NotifyTest *NotifyTest `json:"notifyTest,omitempty"`
}

// TargetResource is the API resource that serves a kind.
type TargetResource struct {
	// group is the API group; empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`
	// kind is the kind that was resolved.
	// +required
	Kind string `json:"kind"`
	// name is the plural name, as in an RBAC rule.
	// +required
	Name string `json:"name"`
	// namespaced is false for a cluster-scoped kind.
	// +optional
	Namespaced bool `json:"namespaced,omitempty"`
	// replicasPaths are the fields that the kind's scale subresource writes, in any version, such as "spec.replicas".
	// +optional
	// +listType=set
	ReplicasPaths []string `json:"replicasPaths,omitempty"`
	// version is the one in which writes are judged, if the kind has several.
	// +optional
	Version string `json:"version,omitempty"`
	// stopSwitch is the path of the kind's stop switch, if that is a label or an annotation.
	// +optional
	// +listType=atomic
	StopSwitch []string `json:"stopSwitch,omitempty"`
}

// HookList is a list of Hooks.
//
// +kubebuilder:object:root=true
type HookList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Hook `json:"items"`
}
