package check

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	operator = "operator"
	group    = "example.com"
	fail     = v1alpha1.FailurePolicyFail
)

// script writes records, one step a second. It begins early on 9 September 2001, on which Hook freeze is closed.
type script struct {
	Records
	now       time.Time
	decisions []v1alpha1.Decision
}

func newScript() *script {
	s := &script{Records: Records{Operator: operator, Secret: "hunter", Bypassers: []string{"admin"}, Tenants: []string{"shop", "bank"}}, now: time.Unix(1e9, 0)}
	for name, spec := range map[string]v1alpha1.HookSpec{
		"backup":   {Events: []v1alpha1.Event{v1alpha1.BeforeDelete, v1alpha1.BeforeScaleDown}, FailurePolicy: fail, HTTP: &v1alpha1.HTTPSubscriber{}},
		"vet":      {Events: []v1alpha1.Event{v1alpha1.BeforeCreate, v1alpha1.BeforeUpdate}, FailurePolicy: fail},
		"review":   {Events: []v1alpha1.Event{v1alpha1.BeforeCreate, v1alpha1.BeforeUpdate}, Hold: v1alpha1.HoldReconcile, FailurePolicy: fail},
		"cleanup":  {Events: []v1alpha1.Event{v1alpha1.Finalize}, FailurePolicy: fail},
		"sign-off": {Events: []v1alpha1.Event{v1alpha1.BeforeDelete}, Approval: &v1alpha1.ApprovalSubscriber{}},
		"archive":  {Events: []v1alpha1.Event{v1alpha1.BeforeDelete, v1alpha1.BeforeUpdate}},
		"veto":     {Events: []v1alpha1.Event{v1alpha1.BeforeUpdate, v1alpha1.Finalize}, Approval: &v1alpha1.ApprovalSubscriber{}},
		"export":   {Events: []v1alpha1.Event{v1alpha1.BeforeDelete}, Job: &v1alpha1.JobSubscriber{}},
		"freeze":   {Events: []v1alpha1.Event{v1alpha1.BeforeDelete}, Window: &v1alpha1.WindowSubscriber{Closed: []v1alpha1.ClosedPeriod{{From: "2001-09-09T00:00:00Z", To: "2001-09-10T00:00:00Z"}}}},
		"flush":    {Events: []v1alpha1.Event{point}, FailurePolicy: fail},
		"rollout":  {Events: []v1alpha1.Event{v1alpha1.BeforeCreate, v1alpha1.BeforeUpdate, v1alpha1.BeforeDelete}, Per: v1alpha1.PerRelease, FailurePolicy: fail},
		"notify":   {Events: []v1alpha1.Event{v1alpha1.BeforeDelete}, FailurePolicy: v1alpha1.FailurePolicyIgnore},
	} {
		spec.Target = v1alpha1.Target{Group: group, Kind: "Widget", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{name: "true"}}}
		spec.ValidFor = &metav1.Duration{Duration: time.Minute}
		if name == "sign-off" {
			spec.Target.When = `object.spec.image != "scratch"`
			spec.Target.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}
		}
		if name == "rollout" {
			spec.Target.Namespace = "releases"
		}
		ready := v1alpha1.HookStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}}}
		s.Hooks = append(s.Hooks, v1alpha1.Hook{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec, Status: ready})
	}
	return s
}

func (s *script) tick() time.Time {
	s.now = s.now.Add(time.Second)
	return s.now
}

func body[T any](value T) *runtime.Unknown {
	raw, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return &runtime.Unknown{Raw: raw}
}

// request takes a verb, and a subresource after a space. Its result is for filling in, until the next step.
func (s *script) request(user, verb string, k key, code int32) *auditv1.Event {
	verb, subresource, _ := strings.Cut(verb, " ")
	s.Audit = append(s.Audit, auditv1.Event{
		Verb: verb, User: authenticationv1.UserInfo{Username: user}, ResponseStatus: &metav1.Status{Code: code},
		ObjectRef:                &auditv1.ObjectReference{APIGroup: group, Resource: k.resource, Subresource: subresource, Namespace: k.namespace, Name: k.name},
		RequestReceivedTimestamp: metav1.NewMicroTime(s.tick()), StageTimestamp: metav1.NewMicroTime(s.tick()),
	})
	return &s.Audit[len(s.Audit)-1]
}

// write stores o, with changes.
func (s *script) write(user, verb string, o Object, changes ...func(*Object)) Object {
	event := s.request(user, verb, o.key(), http.StatusOK)
	event.RequestObject = body(o)
	o.ObjectMeta = *o.DeepCopy()
	for _, change := range changes {
		change(&o)
	}
	o.ResourceVersion = strconv.Itoa(len(s.Audit))
	event.ResponseObject = body(o)
	return o
}

func object(kind, name string) Object {
	return Object{Kind: kind, ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}, Spec: Spec{Image: "a", Size: 1}}
}

// widget is selected by one Hook.
func widget(hook string) Object {
	o := object("Widget", "w")
	o.Labels, o.Spec.Size = map[string]string{hook: "true"}, 3
	return o
}

func part(app Object) Object {
	o := object("Part", app.Name+"-0")
	o.Spec.Image, o.OwnerReferences = app.Spec.Image, []metav1.OwnerReference{{Kind: "App", Name: app.Name, UID: app.UID, Controller: new(true)}}
	return o
}

func imageB(o *Object)      { o.Spec.Image = "b" }
func switchOn(o *Object)    { o.Spec.Paused = new(true) }
func switchOff(o *Object)   { o.Spec.Paused = nil }
func unheld(o *Object)      { o.Annotations = nil }
func finalized(o *Object)   { o.Finalizers = []string{"hook.interlock.dev/cleanup"} }
func unfinalized(o *Object) { o.Finalizers = nil }
func anew(o *Object)        { o.UID += "-again" }
func held(o *Object) {
	o.Annotations = map[string]string{holdsKey: `{"holders":[{"holder":"pause/p"}]}`}
}

func (s *script) create(o Object, changes ...func(*Object)) Object {
	return s.write("bob", "create", o, changes...)
}

func (s *script) delete(k key) { s.request("bob", "delete", k, http.StatusOK) }

func (s *script) miss(o Object) {
	s.request("bob", "get", o.key(), http.StatusNotFound).ResponseStatus.Details = &metav1.StatusDetails{Name: o.Name}
}

func (s *script) scale(o Object, to int) {
	s.request("bob", "patch scale", o.key(), http.StatusOK).ResponseObject = body(map[string]any{"kind": "Scale", "spec": map[string]int{"replicas": to}})
}

// call is one that the subscriber finishes.
func (s *script) call(hook string, event v1alpha1.Event, o Object, changes ...func(*Object)) *Call {
	for _, change := range changes {
		change(&o)
	}
	s.Calls = append(s.Calls, Call{Run: "r", Hook: hook, Event: event, Object: o, Finished: s.tick()})
	return &s.Calls[len(s.Calls)-1]
}

// run has the operator create a run for the delete of o, which is in the final state.
func (s *script) run(name string, o Object, phase v1alpha1.Phase, changes ...func(*v1alpha1.HookRunSpec)) *v1alpha1.HookRun {
	run := v1alpha1.HookRun{
		TypeMeta:   metav1.TypeMeta{Kind: "HookRun"},
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(s.now.String()), CreationTimestamp: metav1.NewTime(s.now)},
		Spec:       v1alpha1.HookRunSpec{Event: v1alpha1.BeforeDelete, Object: v1alpha1.ObjectReference{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}},
	}
	for _, change := range changes {
		change(&run.Spec)
	}
	s.request(operator, "create", runKey(name), http.StatusCreated).ResponseObject = body(run)
	run.Status = v1alpha1.HookRunStatus{Phase: phase, ValidUntil: new(metav1.NewTime(s.now.Add(time.Minute)))}
	s.Runs = append(s.Runs, run)
	return &s.Runs[len(s.Runs)-1]
}

func (s *script) decide(user string, action v1alpha1.Action, code int32) {
	s.decideOn("sign-off", user, action, code)
}

// decideOn appends a decision to run r.
func (s *script) decideOn(hook, user string, action v1alpha1.Action, code int32) {
	s.decisions = append(s.decisions, v1alpha1.Decision{Hook: hook, Action: action})
	s.request(user, "patch", runKey("r"), code).RequestObject = body(v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Decisions: s.decisions}})
}

// step has the operator record that a Hook's step, which begins now, has ended some time later.
func (s *script) step(run *v1alpha1.HookRun, hook string, takes time.Duration, status metav1.ConditionStatus) {
	run.Status.Steps = append(run.Status.Steps, v1alpha1.Step{Hook: hook, Attempt: 1, StartedAt: metav1.NewTime(s.now), Deadline: metav1.NewTime(s.now.Add(day))})
	s.wait(takes)
	run.Status.Conditions = append(run.Status.Conditions, metav1.Condition{Type: hook, Status: status, LastTransitionTime: metav1.NewTime(s.now)})
	s.request(operator, "update status", runKey(run.Name), http.StatusOK).ResponseObject = body(run)
}

// pass is a run in which a Hook's subscriber finishes at once.
func (s *script) pass(name, hook string, o Object, changes ...func(*v1alpha1.HookRunSpec)) *v1alpha1.HookRun {
	run := s.run(name, o, passed, changes...)
	s.call(hook, run.Spec.Event, o).Run = name
	s.step(run, hook, 0, metav1.ConditionTrue)
	return run
}

func (s *script) wait(d time.Duration) { s.now = s.now.Add(d) }

func (s *script) keep(objects ...Object) { s.Objects = append(s.Objects, objects...) }

// outage is a request that fails for want of an operator.
func (s *script) outage(verb string, k key) {
	s.request("bob", verb, k, http.StatusInternalServerError).ResponseStatus.Message = "failed calling webhook"
}

// pick is what a row does when it keeps its guarantee, or when it breaks it.
func pick[T any](broken bool, kept, breaking T) T {
	if broken {
		return breaking
	}
	return kept
}

// inOrder takes two steps, the wrong way round if broken.
func inOrder(broken bool, first, second func()) {
	pick(broken, first, second)()
	pick(broken, second, first)()
}
