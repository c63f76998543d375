// Package chaos runs a seeded workload on the sandbox while things break, and has package check judge the records.
// It runs only with -duration: see `make chaos`.
package chaos

import (
	"context"
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/test/chaos/check"
)

var (
	seed     = flag.Uint64("seed", 0, "decides the workload and the faults; 0 picks one")
	duration = flag.Duration("duration", 0, "how long to make faults, which goes on until each kind has happened")
	replicas = flag.Int("replicas", 2, "how many operators run; a single one elects no leader")
	race     = flag.Bool("operator-race", false, "build the operator with the race detector")
)

// patience is how long all may take to come to rest once the faults are over. Controllers back off for minutes.
const patience = 6 * time.Minute

var crash = regexp.MustCompile(`(?m)^.*(WARNING: DATA RACE|panic: |fatal error: |Observed a panic).*(\n.*){0,60}`)

func TestChaos(t *testing.T) {
	if *duration == 0 {
		t.Skip("run `make chaos`")
	}
	if *seed == 0 {
		*seed = 1 + rand.Uint64N(1_000_000)
	}
	t.Logf("To make the same choices again: make chaos SEED=%d DURATION=%s REPLICAS=%d", *seed, *duration, *replicas)
	g := NewWithT(t)
	w := newWorld(t)
	t.Cleanup(w.keepLogsOfFailure)

	faulty, heal := context.WithCancel(w.ctx)
	var workload sync.WaitGroup
	workload.Go(func() { w.tellStories(faulty) })
	workload.Go(func() { w.standBy(faulty) })
	workload.Go(func() { w.runTenants(faulty) })
	w.background.Go(w.decide)
	w.background.Go(w.runPods)
	for _, tenant := range w.tenants {
		w.background.Go(func() { tenant.decide(w) })
	}
	w.makeFaults(time.Now().Add(*duration))
	heal()

	w.logf("the faults are over")
	giveUp := time.AfterFunc(patience, w.giveUp)
	workload.Wait()
	if w.abandoned.Load() {
		t.FailNow()
	}
	w.settle()
	giveUp.Stop()
	w.logf("at rest")

	records := w.records()
	results, err := check.Check(records)
	g.Expect(err).NotTo(HaveOccurred())
	t.Logf("%d requests, %d calls, %d runs", len(records.Audit), len(records.Calls), len(records.Runs))
	for _, r := range results {
		t.Logf("%5d cases, %d violations: %s", r.Cases, len(r.Violations), r.Guarantee)
		if r.Cases == 0 {
			t.Errorf("The run did not put this to the test: %s", r.Guarantee)
		}
		for _, violation := range r.Violations[:min(len(r.Violations), 10)] {
			t.Errorf("Broken (%s): %s", r.Guarantee, violation)
		}
	}
	for _, report := range crash.FindAllString(records.Log, 5) {
		t.Errorf("The operator's log has:\n%s", report)
	}
	if !t.Failed() {
		sabotage(g, w)
	}
}

// sabotage breaks guarantees on the live cluster, to show that the records would have told.
func sabotage(g *WithT, w *world) {
	w.logf("sabotage")
	defer time.AfterFunc(patience, w.giveUp).Stop()
	s := w.story("sabotage", 0)
	s.create(widgets, guarded("Widget", "victim", "backup"))
	s.create(machines, s.machine())
	s.await(machines+"/sabotage", "Ready", isReady)
	s.create(widgets, guarded("Widget", "unlabelled", "sign-off"))
	s.create(widgets, guarded("Widget", "denied", "veto"))
	s.try(s.bob, "DELETE", widgets+"/denied", "", http.StatusForbidden)
	s.create(widgets, guarded("Widget", "unexported", "export"))
	s.create(widgets, guarded("Widget", "frozen", "freeze"))
	server := w.story("unflushed", 0)
	server.widgetBeforePoint()
	g.Expect(server.err).NotTo(HaveOccurred())
	s.letApprovalLapse(s.widget("brief-sign-off"))

	w.operators.stop()
	s.delete("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/interlock", w.admin)
	s.delete("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/interlock", w.admin)
	for _, name := range []string{"victim", "denied", "sabotage", "unexported", "frozen"} {
		s.delete(widgets+"/"+name, w.bob)
	}
	s.patch(widgets+"/unflushed", `{metadata: {annotations: null}}`)
	s.until("installing a release", func() error { return s.runHelm("upgrade", "--install", "unasked", chart) })
	s.patch(widgets+"/unlabelled", `{metadata: {labels: null}}`)
	s.patch(runs+"/"+w.state().Runs[0].Name+"/status", `{"status": {"message": "forged"}}`)
	s.delete(machines+"/sabotage", w.bob)
	s.patch(machines+"/sabotage", `{"metadata": {"finalizers": null}}`)
	g.Expect(s.err).NotTo(HaveOccurred())

	// A request is logged just after its answer.
	g.Eventually(func() (map[string]string, error) {
		results, err := check.Check(w.records())
		broken := map[string]string{}
		for _, r := range results {
			if len(r.Violations) > 0 {
				broken[r.Guarantee] = strings.Join(r.Violations, "\n")
			}
		}
		return broken, err
	}).WithTimeout(time.Minute).WithPolling(time.Second).Should(And(HaveLen(10),
		HaveKeyWithValue(check.JobsWait, ContainSubstring("default/unexported")),
		HaveKeyWithValue(check.WindowsHold, ContainSubstring("default/frozen")),
		HaveKeyWithValue(check.PointsWait, ContainSubstring("default/unflushed")),
		HaveKeyWithValue(check.ReleasesWait, ContainSubstring("releases/unasked")),
		HaveKeyWithValue(check.SelectionKept, ContainSubstring("default/unlabelled")),
		HaveKeyWithValue(check.PassesFresh, ContainSubstring("default/sabotage")),
		HaveKeyWithValue(check.RefusalsStand, ContainSubstring("default/denied")),
		HaveKeyWithValue(check.RequestsWait, ContainSubstring("default/victim")),
		HaveKeyWithValue(check.OperatorOnly, ContainSubstring("by bob")),
		HaveKeyWithValue(check.InstancesMatch, ContainSubstring("has no machine"))))
	w.logf("the checker caught all ten")
}

// keepLogsOfFailure copies the logs, since the sandbox takes its own with it.
func (w *world) keepLogsOfFailure() {
	if !w.t.Failed() {
		return
	}
	g := NewWithT(w.t)
	dir, err := os.MkdirTemp("", "interlock-chaos-")
	g.Expect(err).NotTo(HaveOccurred())
	logs, _ := filepath.Glob(filepath.Join(w.Dir, "*.log"))
	for _, log := range logs {
		content, err := os.ReadFile(log)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(os.WriteFile(filepath.Join(dir, filepath.Base(log)), content, 0o600)).To(Succeed())
	}
	w.t.Logf("Seed %d failed. The audit log and the programs' logs are in %s", *seed, dir)
}
