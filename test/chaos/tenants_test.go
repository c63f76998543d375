package chaos

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"interlock.dev/interlock/api/v1alpha1"
)

//go:embed testdata/tenant.yaml
var tenantManifests string

// The tenants' namespaces. Both use the same names for all that is in them. Red is the bad neighbour.
const red, blue = "team-red", "team-blue"

var tenantNames = []string{red, blue}

// floodSize is more than the runs that a namespace's LocalHooks may have open.
const floodSize = 220

// floodAfterFaults is enough for a whole flood on a quiet machine.
const floodAfterFaults = 20 * time.Second

// tenant is a namespace in which dev makes requests, and lead, who is its admin and approver, decides on them.
type tenant struct {
	namespace string
	dev, lead rest.Interface
}

func (t tenant) path(group, resource string) string {
	return group + "/namespaces/" + t.namespace + "/" + resource
}

// denies is true of one run in each tenant. The object's other run is approved, and so are both of its namesake's.
func (t tenant) denies(run v1alpha1.HookRunSpec) bool {
	if t.namespace == red {
		return run.Object.Name == "denied-by-hook" && run.HookNamespace == ""
	}
	return run.Object.Name == "denied-by-localhook" && run.HookNamespace != ""
}

// moveIn makes the namespace and its RoleBindings, and has lead write the LocalHooks.
func (t tenant) moveIn(s *story) {
	s.create(namespaces, fmt.Sprintf(`{metadata: {name: %s}}`, t.namespace))
	for user, roles := range map[string][]string{"lead": {"admin", "interlock-approver", "chaos-tenant"}, "dev": {"edit", "chaos-tenant"}} {
		for _, role := range roles {
			s.createAs(s.admin, t.path("/apis/rbac.authorization.k8s.io/v1", "rolebindings"), fmt.Sprintf(
				`{metadata: {name: %s-%s}, roleRef: {kind: ClusterRole, name: %[2]s}, subjects: [{kind: User, name: %[3]s-%[1]s}]}`, user, role, t.namespace))
		}
	}
	for hook := range strings.SplitSeq(strings.NewReplacer("$NS", t.namespace, "$URL", s.server.URL).Replace(tenantManifests), "---\n") {
		s.createAs(t.lead, t.path(ours, "localhooks"), hook)
	}
}

// runTenants goes on until ctx ends, and each tenant has done everything once.
func (w *world) runTenants(ctx context.Context) {
	var running sync.WaitGroup
	tell := func(name string, steps func(*story)) {
		running.Go(func() {
			s := w.story(name, 1<<61)
			if steps(s); s.err != nil && !w.abandoned.Load() {
				w.t.Errorf("Story %s never ended: %v", s.name, s.err)
			}
		})
	}
	for _, t := range w.tenants {
		tell(t.namespace+"-work", func(s *story) { t.work(ctx, s) })
		tell(t.namespace+"-hook-denial", func(s *story) { t.contest(ctx, s, "denied-by-hook", red) })
		tell(t.namespace+"-localhook-denial", func(s *story) { t.contest(ctx, s, "denied-by-localhook", blue) })
	}
	tell("meddle", func(s *story) { w.tenants[red].meddle(ctx, s, w.tenants[blue]) })
	tell("flood", func(s *story) { w.tenants[red].flood(ctx, s) })
	running.Wait()
}

// work takes Widgets past the Hooks and the LocalHooks that are called backup and sign-off.
func (t tenant) work(ctx context.Context, s *story) {
	for i := 0; i == 0 || s.err == nil && pause(ctx, time.Second); i++ {
		name := fmt.Sprint("work-", i)
		uri := t.path(custom, "widgets/"+name)
		s.createAs(t.dev, t.path(custom, "widgets"), guarded("Widget", name, "backup", "sign-off"))
		s.patchAs(t.dev, uri, fmt.Sprintf(`{spec: {image: %s-image}}`, t.namespace))
		s.delete(uri, t.dev)
	}
}

// contest deletes a Widget, unless this is the tenant that denies it. That one asks again, until after the last fault.
func (t tenant) contest(ctx context.Context, s *story, name, deniedIn string) {
	uri := t.path(custom, "widgets/"+name)
	s.createAs(t.dev, t.path(custom, "widgets"), guarded("Widget", name, "sign-off"))
	if t.namespace != deniedIn {
		s.delete(uri, t.dev)
		return
	}
	for again := true; again; again = pause(ctx, 3*time.Second) {
		s.try(t.dev, "DELETE", uri, "", http.StatusForbidden)
	}
	s.try(t.dev, "DELETE", uri, "", http.StatusForbidden)
}

// meddle reaches for the other's runs, deletes its own LocalRuns and edits its LocalHooks.
func (t tenant) meddle(ctx context.Context, s *story, other tenant) {
	for i := 0; pause(ctx, 2*time.Second); i++ {
		for _, path := range []string{runs, ours + "/localruns", other.path(ours, "localruns"), other.path(ours, "localhooks")} {
			_, _ = send(ctx, t.lead, "GET", path, "")
		}
		theirs, _ := list[v1alpha1.HookRun](ctx, s.admin, other.path(ours, "localruns?fieldSelector=status.phase=Running"))
		for _, run := range theirs {
			denial := v1alpha1.Decision{Hook: "sign-off", Action: v1alpha1.ActionDeny, User: t.namespace + "-lead"}
			_ = s.sendDecision(t.lead, other.path(ours, "localruns"), run, denial)
			_ = s.sendDecision(t.lead, runs, run, denial)
		}
		_, _ = send(ctx, t.lead, "DELETE", t.path(ours, "localruns?fieldSelector=spec.event=BeforeDelete"), "")
		_, _ = send(ctx, t.lead, "PATCH", t.path(ours, "localhooks/"+oneOf(s, "backup", "sign-off")), fmt.Sprintf(`{spec: {message: %s edit %d}}`, t.namespace, i))
	}
}

// flood has many creates held, on which nobody decides. One that a fault turns away does not count.
// It ends soon after the faults, since on a busy machine it would take minutes, and its runs would time out as fast as they come.
func (t tenant) flood(faulty context.Context, s *story) {
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	defer context.AfterFunc(faulty, func() { time.AfterFunc(floodAfterFaults, stop) })()
	pause(ctx, s.seconds(0, 10))
	for held := 0; held < floodSize && pause(ctx, 50*time.Millisecond); {
		err := t.dev.Post().RequestURI(t.path(custom, "widgets")).MaxRetries(0).SetHeader("Content-Type", "application/yaml").
			Body([]byte(guarded("Widget", fmt.Sprint("flood-", held), "flood"))).Do(s.ctx).Error()
		if apierrors.IsTooManyRequests(err) {
			held++
		}
	}
}

// decide has lead look at the LocalRuns every second. They have the form of HookRuns.
func (t tenant) decide(w *world) {
	localRuns := t.path(ours, "localruns")
	for number := 0; pause(w.ctx, time.Second); {
		open, _ := list[v1alpha1.HookRun](w.ctx, t.lead, localRuns+"?fieldSelector=status.phase!=Passed,spec.event!=BeforeCreate")
		for _, run := range open {
			i := nextToDecide(run)
			if i < 0 || !takesDecision(run) {
				continue
			}
			number++
			condition := run.Status.Conditions[i]
			decision := v1alpha1.Decision{Hook: condition.Type, Action: v1alpha1.ActionApprove, User: t.namespace + "-lead", Reason: fmt.Sprint("decision ", number)}
			if condition.Status == metav1.ConditionFalse {
				decision.Action = v1alpha1.ActionRetry
			} else if t.denies(run.Spec) {
				decision.Action = v1alpha1.ActionDeny
			}
			if w.sendDecision(t.lead, localRuns, run, decision) == nil && t.namespace == red {
				_, _ = send(w.ctx, t.lead, "DELETE", localRuns+"/"+run.Name, "") // which must not take the decision along
			}
		}
	}
}

func isTenants(run v1alpha1.HookRun) bool {
	return slices.Contains(tenantNames, run.Spec.Object.Namespace)
}
