package integration

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/test/doctest"
	. "interlock.dev/interlock/test/harness"
)

var spaces = regexp.MustCompile(` +`)

// guide is a page whose namespace shop, label env: prod and Hook are made the test's own.
type guide struct {
	doctest.Page
	*scenario
	own *strings.Replacer
	// dir is where the reader keeps the files that the page has them copy.
	dir string
}

func (s *scenario) guide(page, hook string) guide {
	own := strings.NewReplacer("shop", s.NS, "env: prod", "env: "+s.NS, "holiday freeze", "holiday freeze", hook, s.NS+"-"+hook)
	return guide{doctest.Read(s.T, "docs/guides/"+page), s, own, s.T.TempDir()}
}

func bindsARole(example doctest.Example) bool {
	return strings.HasPrefix(example.Command, "kubectl create rolebinding")
}

// follow binds the guide's roles, gives it a ConfigMap to change, applies its Hook, and runs its other commands.
func (g guide) follow(env ...string) {
	g.T.Helper()
	g.run(slices.DeleteFunc(g.Examples(), func(example doctest.Example) bool { return !bindsARole(example) }))
	g.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: prices, namespace: $NS}, data: {shipping: "5"}}`)
	g.Patch(g.Namespace(), `{metadata: {labels: {env: $NS}}}`)
	hook := g.Apply(g.own.Replace(g.BlocksWith("yaml", `(?m)^kind: Hook$`)[0]))
	g.T.Cleanup(func() { g.Remove(hook) })
	g.AwaitReady(hook)
	g.run(slices.DeleteFunc(g.Examples(), bindsARole), env...)
}

// run runs each command as the user that its comment names, or as the administrator. It repeats one until its output
// matches, since the cluster may be a moment behind the last.
func (g guide) run(examples []doctest.Example, env ...string) {
	g.T.Helper()
	bin, err := g.BinDir(g.T.Context())
	g.Expect(err).NotTo(HaveOccurred())
	for _, example := range examples {
		_, name, _ := strings.Cut(example.Command, "# as ")
		user := g.As(cmp.Or(name, "admin"))
		shell := func(ctx context.Context, args ...string) *exec.Cmd {
			cmd := exec.CommandContext(ctx, "/bin/sh", "-c", args[0])
			cmd.Dir = g.dir
			cmd.Env = slices.Concat(g.Identities[user.Name].Env(), env, []string{"PATH=" + bin})
			return cmd
		}
		g.Eventually(func() string {
			return spaces.ReplaceAllString(user.Run(shell, "", []string{g.own.Replace(example.Command)}).Output, " ")
		}).Should(doctest.MatchOutput(spaces.ReplaceAllString(g.own.Replace(example.Output), " ")), example.Command)
	}
}

func TestTheGuidesToApprovalsAndAudits(t *testing.T) {
	s := shared(t)
	s.guide("approvals.md", "prod-changes").follow()
	audit := s.guide("audit.md", "prod-changes")
	audit.run(audit.Examples())
}

func TestTheGuideToBackups(t *testing.T) {
	s := shared(t)
	service := s.Subscriber(Done)
	service.Answer(func(w http.ResponseWriter, r *http.Request) {
		calls := service.Calls()
		if call := calls[len(calls)-1]; call.Object.GetName() == "invoices" && call.Attempt == 1 {
			Reply(http.StatusPreconditionFailed, "the store is full")(w, r)
		}
	})
	for _, name := range []string{"orders", "invoices"} {
		s.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `, namespace: $NS},
			spec: {accessModes: [ReadWriteOnce], storageClassName: $NS, resources: {requests: {storage: 1Gi}}}}`)
	}
	backups := s.guide("backup.md", "backup")
	example := strings.Replace(doctest.Read(t, "examples/hooks/backup.yaml").Text, "https://backup.example.com/run", service.URL, 1)
	hook := backups.own.Replace(example)
	s.Expect(os.WriteFile(filepath.Join(backups.dir, backups.own.Replace("backup.yaml")), []byte(hook), 0o600)).To(Succeed())
	t.Cleanup(func() { s.Remove(s.Parse(hook)) })

	backups.run(backups.Examples())
	s.Expect(service.Calls()).To(ContainElements(HaveField("Object.GetName()", "orders"), HaveField("Attempt", 2)))
}

func TestTheGuideToHeldRequests(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	s.Guarded("prices")
	held := s.guide("held.md", "sign-off")
	held.run(held.Examples())
}

func TestTheGuideToFreezes(t *testing.T) {
	s, clock := alone(t)
	clock.set(time.Date(2026, 12, 22, 12, 0, 0, 0, time.UTC))
	s.guide("freezes.md", "freeze").follow()
}

func TestTheGuideToNotifications(t *testing.T) {
	s := shared(t)
	inbox, stop := NewInbox()
	defer stop()
	s.guide("notifications.md", "sign-off").follow("SLACK_URL=" + inbox.URL)
	s.Expect(inbox.Messages()).To(ConsistOf(ContainSubstring("Test: a sample notification from hook " + s.NS)))

	run := s.Hold(s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: prices, namespace: $NS}, data: {shipping: "5"}}`))
	s.Expect(s.Alice.Interlock("approve "+run.Name+" --reason", "ticket 4711")).To(ExitZero())
	fieldsOf := func(event string) []string {
		var whole, data map[string]json.RawMessage
		s.Expect(cmp.Or(json.Unmarshal([]byte(event), &whole), json.Unmarshal(whole["data"], &data))).To(Succeed())
		return slices.Concat(slices.Sorted(maps.Keys(whole)), slices.Sorted(maps.Keys(data)))
	}
	var decided []string
	s.Eventually(s.operator.history.Messages).Should(ContainElement(And(ContainSubstring(run.Name), ContainSubstring("dev.interlock.run.decided")), &decided))
	s.Expect(fieldsOf(decided[0])).To(ConsistOf(append(fieldsOf(doctest.Read(t, "docs/reference/history.md").Blocks("json")[0]), "link")))
}
