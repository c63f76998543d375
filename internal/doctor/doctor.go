// Package doctor looks for what keeps an installation from working, and names the cure. It stores nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
)

// State is how serious a finding is.
type State string

const (
	// OK sums up a check that has found nothing.
	OK State = "OK"
	// Warning is something that works as designed, but that someone may have forgotten.
	Warning State = "Warning"
	// Problem is something that does not work.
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

// Doctor checks one cluster.
type Doctor struct {
	Client  client.Client
	Objects *kube.Client
	// User is the name of whoever asks.
	User string
	// OlderThan is how long something may wait for a person without a warning.
	OlderThan time.Duration

	// Check reads these from the installation.
	disarmed string
	operator install.Operator
}

func (d Doctor) enabled(feature string) bool { return slices.Contains(d.operator.Features, feature) }

// Check returns at least one finding for each check, causes before their effects.
func (d Doctor) Check(ctx context.Context) (all []Finding, _ error) {
	installation, err := install.ReadInstallation(ctx, d.Client)
	if apierrors.IsNotFound(err) {
		return nil, install.ErrNotInstalled
	} else if err != nil {
		return nil, err
	}
	d.disarmed = installation.Disarmed
	d.operator, _ = installation.Operator()
	for _, check := range []struct {
		name string
		run  func(context.Context) (summary string, found []Finding, err error)
	}{
		{"operator", d.checkOperator},
		{"rights", d.checkRights},
		{"certificates", d.checkCertificates},
		{"webhooks", d.checkWebhooks},
		{"rules", d.checkRules},
		{"runs", d.checkRuns},
		{"notifications", d.checkNotifications},
		{"holds", d.checkClaims},
	} {
		summary, found, err := check.run(ctx)
		if err != nil {
			found = append(found, Finding{State: Unknown, Message: err.Error(), Cure: "run it again, as an administrator", Err: err})
		} else if len(found) == 0 {
			found = []Finding{{State: OK, Message: summary}}
		}
		for _, f := range found {
			f.Check = check.name
			all = append(all, f)
		}
	}
	return all, ctx.Err()
}

// cureOperator is the cure of every problem that a working operator would fix by itself.
func (d Doctor) cureOperator() string {
	if d.operator.Namespace == "" {
		return "start the operator, or read its log"
	}
	return fmt.Sprintf("see that the operator runs, and read its log: `kubectl logs -n %s deploy/interlock`", d.operator.Namespace)
}
