package harness

import (
	"context"
	"regexp"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

var loggedError = regexp.MustCompile(`level=ERROR.{0,500}`)

// explainFailure logs what a failed test's assertion cannot show, before the cluster and its logs are gone.
func (s *Scenario) explainFailure() {
	if !s.T.Failed() {
		return
	}
	if err := s.Crashes(); err != nil {
		s.T.Log(err)
	}
	if s.operatorLog == nil {
		return
	}
	errs := loggedError.FindAllString(s.operatorLog(), -1)
	s.T.Logf("The test ran in namespace %s. The operator's last errors:\n%s", s.NS, strings.Join(errs[max(0, len(errs)-3):], "\n"))

	var runs v1alpha1.HookRunList
	_ = s.Client.List(context.Background(), &runs, client.MatchingFields{"spec.object.namespace": s.NS}) // only for the log
	for _, run := range runs.Items[:min(len(runs.Items), 10)] {
		change := ptr.Deref(run.Spec.Change, v1alpha1.RunChange{})
		s.T.Logf("Run %s, %s of generation %d, from %q to %q: %s %s",
			run.Name, run.Spec.Event, run.Spec.Object.Generation, change.Base, change.Digest, run.Status.Phase, run.Status.Cancelled)
	}
}
