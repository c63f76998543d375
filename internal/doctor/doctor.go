// Package doctor looks for what keeps an installation from working, and names the cure. It stores nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
)

// State is how a finding is to be taken.
type State string

const (
	// OK sums up a check that has found nothing.
	OK State = "OK"
	// Warning works as designed, but someone may have forgotten it.
	Warning State = "Warning"
	// Problem does not work.
	Problem State = "Problem"
	// Unknown is a check that could not be made.
	Unknown State = "Unknown"
)

// Finding is an item of -o json.
type Finding struct {
	Check   string `json:"check"`
	State   State  `json:"state"`
	Object  string `json:"object"`
	Message string `json:"message"`
	Cure    string `json:"cure"`
	// Err is why the state is Unknown.
	Err error `json:"-"`
}

// Doctor examines one cluster.
type Doctor struct {
	Client  client.Client
	Objects *kube.Client
	// User is the name of whoever asks.
	User string
	// Patience is how long something may wait for a person before that is worth a warning.
	Patience time.Duration
}

// exam is one call of Examine.
type exam struct {
	Doctor
	disarmed string
	operator install.Operator
}

func (e exam) does(job string) bool { return slices.Contains(e.operator.Features, job) }

// Examine returns at least one finding for each check, causes before their effects.
// It returns a NotFound error if Interlock is not installed.
func (d Doctor) Examine(ctx context.Context) (all []Finding, _ error) {
	installation, err := install.ReadInstallation(ctx, d.Client)
	if err != nil {
		return nil, err
	}
	e := exam{Doctor: d, disarmed: installation.Disarmed}
	e.operator, _ = installation.Operator()
	for _, check := range []struct {
		name string
		run  func(context.Context) (fine string, found []Finding, err error)
	}{
		{"operator", e.checkOperator},
		{"rights", e.checkRights},
		{"certificates", e.checkCertificates},
		{"webhooks", e.checkWebhooks},
		{"rules", e.checkRules},
		{"runs", e.checkRuns},
		{"holds", e.checkHolds},
	} {
		fine, found, err := check.run(ctx)
		if err != nil {
			found = append(found, Finding{State: Unknown, Message: err.Error(), Cure: "run it again, as an administrator", Err: err})
		} else if len(found) == 0 {
			found = []Finding{{State: OK, Message: fine}}
		}
		for _, f := range found {
			f.Check = check.name
			all = append(all, f)
		}
	}
	return all, ctx.Err()
}

// cureOperator is for all that a working operator would mend.
func (e exam) cureOperator() string {
	if e.operator.Namespace == "" {
		return "start the operator, or read its log"
	}
	return fmt.Sprintf("see that the operator runs, and read its log: `kubectl logs -n %s deploy/interlock`", e.operator.Namespace)
}
