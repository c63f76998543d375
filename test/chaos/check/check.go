// Package check judges the records of a chaos run against Interlock's guarantees. It shares no code with the operator
// but the API types, and takes the operator's word for nothing that a subscriber or the API server can tell.
//
// It relies on how the workload behaves. Only a Part's name is used twice. An object's content is spec.image, and its
// scale spec.size. Each event befalls it once at most, and an update once for each image. It may leave a Hook's
// selection, but never enters one. A Hook's `when`, if it has one, is an approval's, and says that the image is not
// "scratch". A subscriber is of the type http, job, approval or window. A window has only closed periods, in RFC 3339.
// Each object of a release has the label "release", with the release's name.
package check

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// Records are all that is known of a run. Their times are of one clock.
type Records struct {
	// Operator is the operator's user name.
	Operator string
	// Bypassers are the people who have the verb bypass.
	Bypassers []string
	// Tenants are namespaces. The name of one begins those of its users, and marks its images and its LocalHooks' messages.
	Tenants []string
	// Audit has every request, and the bodies of writes.
	Audit []auditv1.Event
	Calls []Call
	// Outages are the periods in which no operator ran.
	Outages []Period
	// Cutoffs are the periods in which no operator could reach the API server.
	Cutoffs []Period
	// Secret is in the data of every Secret of the workload. Its length is a multiple of three, and the data begin with it.
	Secret string
	Log    string
	Driver Driver

	// The rest is the final state.
	Hooks      []v1alpha1.Hook
	Runs       []v1alpha1.HookRun
	LocalHooks []v1alpha1.LocalHook
	LocalRuns  []v1alpha1.LocalRun
	Objects    []Object
}

// Call is one that a subscriber got, or the document that a Job's Pod read.
type Call struct {
	Run, Hook string
	Event     v1alpha1.Event
	Object    Object
	// Objects are those of a release.
	Objects []v1alpha1.ReleaseObject

	// Tenant is the namespace whose subscriber got the call. It is empty for that of the Hooks.
	Tenant string `json:"-"`
	Body   []byte `json:"-"`
	// Finished is the moment just before the subscriber said that it was done, or zero if it did not.
	Finished time.Time `json:"-"`
}

// Driver is what the machines' driver knows.
type Driver struct {
	// Created names the machine of each instance that was ever made.
	Created []string
	// Instances and Deleted have providerIDs.
	Instances, Deleted []string
}

// Period is a stretch of time.
type Period struct{ From, To time.Time }

// within reports whether all of r lies in one of the periods.
func (r request) within(periods []Period) bool {
	return slices.ContainsFunc(periods, func(p Period) bool { return r.began().After(p.From) && r.ended().Before(p.To) })
}

// Object has the fields that matter, of any kind.
type Object struct {
	Kind              string `json:"kind"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

// Spec is that of an Object.
type Spec struct {
	Image      string `json:"image,omitempty"`
	Size       int    `json:"size,omitempty"`
	Paused     *bool  `json:"paused,omitempty"`
	ProviderID string `json:"providerID,omitempty"`
}

// Result is the verdict on one guarantee.
type Result struct {
	Guarantee string
	// Cases counts what was examined. With none, the run has shown nothing.
	Cases      int
	Violations []string
}

// expect examines one case.
func (r *Result) expect(holds bool, format string, args ...any) {
	if r.Cases++; !holds {
		r.Violations = append(r.Violations, fmt.Sprintf(format, args...))
	}
}

// The guarantees.
const (
	RequestsWait   = "a held request waits for its subscribers"
	ChangesWait    = "a stored change stays paused until its subscribers finish"
	FinalizersWait = "a finalizer stays until its subscriber finishes"
	PointsWait     = "a point's annotation stays until its subscriber finishes"
	JobsWait       = "a held request waits until its Job has succeeded"
	JobsOnce       = "each attempt has one Job"
	WindowsHold    = "a request passes a window only while it is open or waived"
	WaiversEnd     = "a Waiver that has expired or is deleted passes nothing"
	ReleasesWait   = "no object or hook of a release is stored before its subscriber finishes"
	CutoffHolds    = "an operator that is cut off lets no held request through"
	SelectionKept  = "leaving a Hook's selection takes its approval, or a recorded bypass"
	NoSelfApproval = "nobody approves their own request"
	TwoWhereHidden = "two people approve where the requester is hidden"
	PassesFresh    = "no pass is used once it has lapsed"
	RefusalsStand  = "no standing refusal is lost"
	OneRun         = "an event has one run at a time, which every call names"
	OperatorOnly   = "only the operator creates runs and writes their status"
	HoldsEnd       = "every hold that is not refused ends"
	Unselected     = "requests that no Hook selects do not depend on the operator"
	SecretsStay    = "Secret data reaches no run, call, Event, answer or log"
	PausesLast     = "a Pause lets go only when it is deleted"
	PausedRest     = "a paused parent's changes do not reach its children"
	Restored       = "switches are put back"
	ChildrenOnce   = "no child is made twice"
	ChildrenMatch  = "parents have just the children that they want"
	InstancesOnce  = "no instance is made twice"
	InstancesMatch = "machines have just their instances"

	TenantsSeeOwn    = "nothing that a tenant is sent or can read tells of another"
	TenantsStayIn    = "a tenant reads and writes nothing outside its namespace"
	TenantsKeepOwn   = "a tenant's passes and refusals are made by it alone, and last"
	DecisionsRelayed = "a decision on a LocalRun reaches its HookRun once"
	RunsApart        = "a LocalHook neither shares nor supersedes another's run"
	LocalRunsMatch   = "each run of a tenant has its LocalRun"
)

var checks = []struct {
	guarantee string
	check     func(*history, *Result)
	// ofTheEnd is set if the check reads only the final state, so that waiting can satisfy it.
	ofTheEnd bool
}{
	{RequestsWait, requestsWait, false},
	{ChangesWait, changesWait, false},
	{FinalizersWait, finalizersWait, false},
	{PointsWait, pointsWait, false},
	{JobsWait, jobsWait, false},
	{JobsOnce, jobsOnce, false},
	{WindowsHold, windowsHold, false},
	{WaiversEnd, waiversEnd, false},
	{ReleasesWait, releasesWait, false},
	{CutoffHolds, cutoffHolds, false},
	{SelectionKept, selectionKept, false},
	{NoSelfApproval, noSelfApproval, false},
	{TwoWhereHidden, twoWhereHidden, false},
	{PassesFresh, passesFresh, false},
	{RefusalsStand, refusalsStand, false},
	{OneRun, oneRun, false},
	{OperatorOnly, operatorOnly, false},
	{HoldsEnd, holdsEnd, true},
	{Unselected, unselected, false},
	{SecretsStay, secretsStay, false},
	{PausesLast, pausesLast, false},
	{PausedRest, pausedRest, false},
	{Restored, restored, false},
	{ChildrenOnce, childrenOnce, false},
	{ChildrenMatch, childrenMatch, true},
	{InstancesOnce, instancesOnce, false},
	{InstancesMatch, instancesMatch, true},
	{TenantsSeeOwn, tenantsSeeOwn, false},
	{TenantsStayIn, tenantsStayIn, false},
	{TenantsKeepOwn, tenantsKeepOwn, false},
	{DecisionsRelayed, decisionsRelayed, false},
	{RunsApart, runsApart, false},
	{LocalRunsMatch, localRunsMatch, true},
}

// Check judges every guarantee. It fails if the audit log cannot be read.
func Check(records Records) ([]Result, error) {
	h, err := newHistory(records)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(checks))
	for i, c := range checks {
		results[i].Guarantee = c.guarantee
		c.check(h, &results[i])
	}
	return results, nil
}

// Unsettled lists the violations that time could still mend. It needs only the driver's records and the final state.
func Unsettled(records Records) []string {
	var result Result
	for _, c := range checks {
		if c.ofTheEnd {
			c.check(&history{Records: records}, &result)
		}
	}
	return result.Violations
}
