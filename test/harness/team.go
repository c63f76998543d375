package harness

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// MakeTeam gives the namespace the people that Kubernetes' own roles make: bob is its admin, and may write LocalHooks.
func (s *Scenario) MakeTeam() {
	s.T.Helper()
	s.Bind("admin", "bob")
	s.Eventually(s.Allowed).WithArguments("bob", authorizationv1.ResourceAttributes{Namespace: s.NS, Group: "interlock.dev", Resource: "localhooks", Verb: "create"}).Should(BeTrue())
}

// Bind gives user a ClusterRole in the namespace, and returns the RoleBinding.
func (s *Scenario) Bind(role, user string) Object {
	s.T.Helper()
	return s.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %q, namespace: $NS},
		roleRef: {kind: ClusterRole, name: %s}, subjects: [{kind: User, name: %q}]}`, role+":"+user, role, user))
}

// LocalHookManifest has the event BeforeDelete, unless spec gives events.
func LocalHookManifest(name string, spec ...string) string {
	fields := strings.Join(spec, ", ")
	if !strings.Contains(fields, "events:") {
		fields += ", events: [BeforeDelete]"
	}
	return `{apiVersion: interlock.dev/v1alpha1, kind: LocalHook, metadata: {name: ` + name + `, namespace: $NS}, spec: {` + fields + `}}`
}

// WriteLocalHook applies a LocalHook in the user's name.
func (u User) WriteLocalHook(name string, spec ...string) Result {
	return u.KubectlWithInput(strings.ReplaceAll(u.scenario.Expand(LocalHookManifest(name, spec...)), "\t", " "), "apply -f -")
}

// LocalHook has bob write one, and waits until it is Ready.
func (s *Scenario) LocalHook(name string, spec ...string) Object {
	s.T.Helper()
	// One that is written before a new operator's webhook is in place has no author.
	s.Eventually(s.Bob.KubectlWithInput).WithArguments(LocalHookManifest(name, spec...), "apply --dry-run=server -o yaml -f -").Should(Mention("interlock.dev/author"))
	s.Expect(s.Bob.WriteLocalHook(name, spec...)).To(ExitZero())
	hook := s.Parse(LocalHookManifest(name, spec...))
	s.T.Cleanup(func() { s.Remove(hook) })
	s.AwaitReady(hook)
	return hook
}

// AwaitLocalRun waits until the LocalRun of run matches all that is asked.
func (s *Scenario) AwaitLocalRun(run *v1alpha1.HookRun, matchers ...OmegaMatcher) *v1alpha1.LocalRun {
	s.T.Helper()
	var local *v1alpha1.LocalRun
	s.Eventually(func() (*v1alpha1.LocalRun, error) {
		local = &v1alpha1.LocalRun{}
		err := s.Client.Get(s.T.Context(), client.ObjectKey{Namespace: s.NS, Name: run.Name}, local)
		local.ManagedFields = nil // they would drown a failure's message
		return local, err
	}).Should(And(matchers...), "LocalRun %s", run.Name)
	return local
}

// awaitLocalRuns lets the namespace's LocalRuns catch up with the HookRuns, on which tests wait. They never do while the
// operator is down, so after a while the test goes on with what a user would find.
func (s *Scenario) awaitLocalRuns() {
	_ = wait.PollUntilContextTimeout(s.T.Context(), 20*time.Millisecond, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		var local v1alpha1.LocalRunList
		runs, err := s.RequestRuns()
		if err := cmp.Or(err, s.Client.List(ctx, &local, client.InNamespace(s.NS))); err != nil || s.Namespace().GetDeletionTimestamp() != nil {
			return true, err
		}
		return !slices.ContainsFunc(runs, func(run v1alpha1.HookRun) bool {
			return !slices.ContainsFunc(local.Items, func(l v1alpha1.LocalRun) bool {
				return l.Name == run.Name && reflect.DeepEqual(l.Status.Conditions, run.Status.Conditions)
			})
		}), nil
	})
}
