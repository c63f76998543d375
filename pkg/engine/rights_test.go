package engine_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"interlock.dev/interlock/pkg/engine"
)

var readCRDs = readRule("apiextensions.k8s.io", "customresourcedefinitions")

func readRule(group, resource string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{"list", "watch"}}
}

// restrict makes the manager a user who has only the given rights, and returns the role that holds them.
func (f *fixture) restrict(rules ...rbacv1.PolicyRule) *rbacv1.ClusterRole {
	f.t.Helper()
	user, err := cluster.User(f.name)
	f.Expect(err).NotTo(HaveOccurred())
	f.config = user.Config
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: f.name}, Rules: rules}
	f.create(role)
	f.create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: f.name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: f.name},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: f.name}},
	})
	return role
}

func (f *fixture) grant(role *rbacv1.ClusterRole, rules ...rbacv1.PolicyRule) {
	f.t.Helper()
	role.Rules = rules
	f.Expect(admin.Update(f.t.Context(), role)).To(Succeed())
}

// advisedRules reads a message as an administrator would: as YAML to paste.
func (f *fixture) advisedRules(status engine.Status) (rules []rbacv1.PolicyRule) {
	f.t.Helper()
	_, advice, _ := strings.Cut(status.Message, "service account: ")
	f.Expect(yaml.UnmarshalStrict([]byte(advice), &rules)).To(Succeed())
	return rules
}

func TestMissingRightsAreNamedAsTheRulesThatCureThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	role := f.restrict(readCRDs, readRule(f.group, "notes"))
	f.startWithNotes()
	var needy, modest recorder
	writable := f.note
	writable.Verbs, writable.SubresourceVerbs = []string{"patch"}, map[string][]string{"status": {"update"}}
	f.run("needy", needy.spec(writable, engine.Kind{Kind: "Secret"}))
	advised := f.advisedRules(f.await("needy", engine.Forbidden, "secrets"))
	f.Expect(advised).To(ConsistOf(
		rbacv1.PolicyRule{APIGroups: []string{f.group}, Resources: []string{"notes"}, Verbs: []string{"patch"}},
		rbacv1.PolicyRule{APIGroups: []string{f.group}, Resources: []string{"notes/status"}, Verbs: []string{"update"}},
		readRule("", "secrets"),
	))

	f.run("modest", modest.spec(f.note))
	f.expectWorking(&modest)
	f.Expect(needy.setups.Load()).To(BeZero())

	f.grant(role, append(role.Rules, advised...)...)
	f.await("needy", engine.Running)
	f.expectWorking(&needy, &modest)
}

func TestTheEnginesOwnMissingRightIsNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	role := f.restrict(readRule(f.group, "notes"))
	f.startWithNotes()
	f.run("notes", new(recorder).spec(f.note))
	f.Expect(f.advisedRules(f.await("notes", engine.Forbidden))).To(ConsistOf(readCRDs))

	f.grant(role, readCRDs, readRule(f.group, "notes"))
	f.await("notes", engine.Running)
}

func TestARightWithdrawnUnderAnOpenWatchIsNoticed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	role := f.restrict(readCRDs, readRule(f.group, "notes"))
	f.engineOptions.RecheckInterval = 100 * time.Millisecond
	f.startWithNotes()
	var r recorder
	f.run("notes", r.spec(f.note))
	f.await("notes", engine.Running)

	f.grant(role, readCRDs)
	f.await("notes", engine.Forbidden, `resources: ["notes"], verbs: ["list", "watch"]`)
	f.Eventually(f.openWatches).Should(BeZero())

	f.grant(role, readCRDs, readRule(f.group, "notes"))
	f.await("notes", engine.Running)
	f.expectWorking(&r)
}

func TestAWatchThatKeepsFailingIsReportedUntilItRecovers(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		code  int
		state engine.State
		cause string
	}{
		{http.StatusForbidden, engine.Forbidden, `resources: ["notes"], verbs: ["list", "watch"]`},
		{http.StatusNotFound, engine.KindMissing, "no kind Note."},
		{http.StatusServiceUnavailable, engine.Failed, "unable to handle the request"},
		{http.StatusTooManyRequests, engine.Failed, "too many requests"},
	} {
		t.Run(http.StatusText(tc.code), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.managerOptions.Controller.CacheSyncTimeout = 700 * time.Millisecond
			f.startWithNotes()
			var r recorder
			f.run("notes", r.spec(f.note))
			f.expectWorking(&r)

			f.wire.refuse("/notes", tc.code)
			f.await("notes", tc.state, tc.cause)
			f.wire.heal()
			f.await("notes", engine.Running)
			f.expectWorking(&r)
		})
	}
}

func TestARecheckThatGetsNoAnswerStopsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.engineOptions.RecheckInterval = 50 * time.Millisecond
	f.startWithNotes()
	var r recorder
	f.run("notes", r.spec(f.note))
	running := f.await("notes", engine.Running)

	f.wire.refuse("/selfsubjectaccessreviews", http.StatusServiceUnavailable)
	f.awaitMore(2, "/selfsubjectaccessreviews")
	f.Expect(f.engine.Status("notes")).To(Equal(running))
	f.expectWorking(&r)
}
