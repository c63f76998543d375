// Package disarm makes every feature let go of what it holds, with or without an operator, and undoes that.
package disarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/hooks"
	"interlock.dev/interlock/internal/hooks/clusterapi"
	"interlock.dev/interlock/internal/hooks/controller/object"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	machinecontroller "interlock.dev/interlock/internal/machines/controller"
	"interlock.dev/interlock/internal/pause"
	pausecontroller "interlock.dev/interlock/internal/pause/controller"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/reconciler"
	"interlock.dev/interlock/internal/report"
)

// Disarmer disarms one cluster.
type Disarmer struct {
	// Live reads from the API server, not from a cache.
	Live    client.WithWatch
	Objects *kube.Client
	// User is recorded as the one who disarmed. It may be empty.
	User   string
	DryRun bool
	// Uninstalling lets the next install rearm by itself.
	Uninstalling bool

	// Each is called with one line: of a write, of a claim that stays, and of something that may have been missed.
	Changed, Kept, Warn func(line string)
}

// Result is the state that Disarm found, and its note of who disarmed and when.
type Result struct {
	Installed, AlreadyDisarmed bool
	Note                       string
}

// Disarm is safe to repeat. Once the webhooks are gone, an error in one feature does not stop it from releasing the others.
func (d Disarmer) Disarm(ctx context.Context) (Result, error) {
	installation, err := install.ReadInstallation(ctx, d.Live)
	if client.IgnoreNotFound(err) != nil {
		return Result{}, err
	}
	note := cmp.Or(installation.Disarmed, fmt.Sprintf("by %s at %s", cmp.Or(d.User, "an unknown user"), time.Now().UTC().Format(time.RFC3339)))
	if d.Uninstalling {
		note = strings.TrimSuffix(note, install.UntilReinstalled) + install.UntilReinstalled
	}
	result := Result{Installed: err == nil, AlreadyDisarmed: installation.Disarmed != "", Note: note}
	if err := d.removeWebhooks(ctx, result); err != nil {
		return result, err
	}
	marked, errStatus := hooks.MarkDisarmed(ctx, d.writer(), note)
	for _, name := range marked {
		d.Changed("disarmed Hook " + name)
	}
	// Machines go before the claims. An operator that has not seen the disarm yet could delete the instance of a resumed machine.
	errHeld := errors.Join(machinecontroller.Disarm(ctx, d.writer(), note, d.Changed), d.releaseClaims(ctx, note))
	// Reports go last, since each takes a write.
	errStatus = errors.Join(errStatus, d.withdrawReports(ctx, note))
	switch {
	case errHeld != nil:
		return result, fmt.Errorf("the webhooks are gone, but objects may still be paused; mend this and disarm again: %w", errors.Join(errHeld, errStatus))
	case errStatus != nil:
		return result, fmt.Errorf("nothing is held any more, but a Hook, a Profile or a report may be out of date; mend this and disarm again: %w", errStatus)
	}
	return result, nil
}

func (d Disarmer) writer() client.Client {
	if d.DryRun {
		return client.NewDryRunClient(d.Live)
	}
	return d.Live
}

func (d Disarmer) removeWebhooks(ctx context.Context, found Result) error {
	validating, err := readWebhooks(ctx, d.Live)
	if err != nil {
		return err
	}
	// These two reads only inform, so their errors do not stop a disarm. The runs are read before the operator cancels them.
	mutating := d.Live.Get(ctx, client.ObjectKey{Name: install.ConfigurationName}, &registrationv1.MutatingWebhookConfiguration{}) == nil
	runs, _, err := query.List(ctx, d.Live, "")
	if err != nil && found.Installed {
		d.Warn("cannot tell which runs are let go: " + err.Error())
	}
	holding := query.Filter{}.Apply(runs, time.Now())
	if err := install.Disarm(ctx, d.writer(), found.Note); err != nil {
		return err
	}
	if validating != nil {
		d.Changed("removed ValidatingWebhookConfiguration " + validating.Name)
		for _, run := range holding {
			d.Changed(fmt.Sprintf("let go of %s (run %s)", hookrun.Describe(run.Spec.Object), run.Name))
		}
	}
	if mutating {
		d.Changed("removed MutatingWebhookConfiguration " + install.ConfigurationName)
	}
	return nil
}

// releaseClaims releases all claims but those of moves, and then disarms the Reconcilers and Pauses.
func (d Disarmer) releaseClaims(ctx context.Context, note string) error {
	// This only saves a read for each object. A release reads any Profile that is missing here, and reports what fails.
	profiles, _ := profile.Load(ctx, d.Objects, nil, d.Warn)
	switches := pause.Client{Writer: claim.Writer{Client: d.writer(), Live: d.Live}, Objects: d.Objects, Profiles: profiles}
	return errors.Join(
		// The claims of Hooks go first, since their finalizers and annotations must be removed with them.
		object.ReleaseAll(ctx, switches.Writer, d.Objects, func(id kube.ID) { d.Changed("removed the holds and finalizers of Hooks from " + id.String()) }),
		clusterapi.Unregister(ctx, d.writer(), d.Objects, func(name string) { d.Changed("removed ExtensionConfig " + name) }),
		d.resumeAll(ctx, switches),
		reconciler.Disarm(ctx, d.writer(), d.Live, d.Objects, note, func(name string) { d.Changed("disarmed Reconciler " + name) }),
		pausecontroller.Disarm(ctx, d.writer(), switches, note, d.Changed),
	)
}

func (d Disarmer) resumeAll(ctx context.Context, switches pause.Client) error {
	claimed, gaps, err := switches.FindClaimed(ctx, pause.Search{})
	for _, gap := range gaps {
		d.Warn(fmt.Sprintf("holds may be left in %s", gap))
	}
	for _, object := range claimed {
		record, _ := claim.Read(object) // the release reports its error
		for _, c := range record.Claims(claim.Claim.ByMove) {
			d.Kept(fmt.Sprintf("kept the hold of %s on %s; finish that move, or roll it back", c.Holder, kube.IDOf(object)))
		}
	}
	errs := []error{err}
	for _, item := range switches.ReleaseAll(ctx, claimed, func(c claim.Claim) bool { return !c.ByMove() }) {
		switch {
		case item.UnknownSwitch(): // anyone can write such a record, so it must not fail an uninstall
			d.Warn(fmt.Sprintf("%v.", item.Err))
			continue
		case item.State == pause.Resumed && item.Message == "":
			d.Changed(fmt.Sprintf("released %s", kube.IDOf(item.Object)))
		case item.Err == nil:
			d.Changed(fmt.Sprintf("released %s: %s", kube.IDOf(item.Object), item.Message))
		}
		errs = append(errs, item.Err)
	}
	return errors.Join(errs...)
}

func (d Disarmer) withdrawReports(ctx context.Context, note string) error {
	marked, err := report.MarkDisarmed(ctx, d.writer(), note)
	for _, name := range marked {
		d.Changed("disarmed Profile " + name)
	}
	return errors.Join(err, report.WithdrawAll(ctx, d.Live, d.Objects, d.DryRun, func(kind schema.GroupKind, reports int) {
		d.Changed(fmt.Sprintf("withdrew the reports on %s: %d", kind, reports))
	}))
}
