package webhook

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	// ProbePath is where every replica must serve [ServeProbe].
	ProbePath = "/probe/{revision}"

	probePrefix  = "probe-"
	probeLabel   = "interlock.dev/probe"
	probeTimeout = 5 * time.Second
	// probeAnswer tells our denial from the error of a failed call, which quotes the URL and so the revision too.
	probeAnswer = "reached at revision "
)

// probe learns whether the API server enforces a feature's webhooks, and can reach us. Admission configuration has no
// status, so the feature adds one more webhook, which denies a labelled dry run with the revision in its own URL.
type probe struct{ feature, revision string }

// newProbe returns the probe of a feature's webhooks, as they are now.
func newProbe(feature string, webhooks []Webhook) (probe, error) {
	content, err := json.Marshal(webhooks)
	return probe{feature, fmt.Sprintf("%.8x", sha256.Sum256(content))}, err
}

// webhook must be applied in one write with those that it proves.
func (p probe) webhook(endpoint Endpoint) Webhook {
	w := NewWebhook(probePrefix+p.feature, endpoint.At("/probe/"+p.revision), 3*time.Second, Rule(admissionv1.Create, v1alpha1.GroupVersion.Group, "hookruns"))
	w.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{probeLabel: p.feature}}
	w.FailurePolicy = new(admissionv1.Fail) // so that the API server tells us why it cannot call
	return w
}

// ServeProbe answers the webhook of any probe.
func ServeProbe(w http.ResponseWriter, r *http.Request) {
	echo := admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Denied(probeAnswer + r.PathValue("revision"))
	})
	(&admission.Webhook{Handler: echo}).ServeHTTP(w, r)
}

// await waits a few seconds at most until the API server enforces the webhooks.
func (p probe) await(ctx context.Context, c client.Client) error {
	return awaitDenial(ctx, "the webhook configuration", probeAnswer+p.revision, func(ctx context.Context) error {
		return p.send(ctx, c, v1alpha1.HookRunSpec{Event: v1alpha1.BeforeDelete})
	})
}

// Forge tries, in a dry run, what the admission policy must refuse to everyone: a run that comes with a decision.
func Forge(ctx context.Context, c client.Client) error {
	return probe{}.send(ctx, c, v1alpha1.HookRunSpec{
		Event: v1alpha1.BeforeDelete, Decisions: []v1alpha1.Decision{{Hook: "probe", Action: v1alpha1.ActionSkip, User: "probe"}},
	})
}

// awaitDenial waits until try is denied with the words want, by what is named.
func awaitDenial(ctx context.Context, by, want string, try func(context.Context) error) error {
	last := errors.New("the API server did not answer a dry run")
	if wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, probeTimeout, true, func(ctx context.Context) (bool, error) {
		switch err := try(ctx); {
		case err == nil:
			last = fmt.Errorf("the API server does not apply %s", by)
		case strings.Contains(err.Error(), want):
			return true, nil
		case ctx.Err() == nil:
			last = fmt.Errorf("probing %s: %w", by, err)
		}
		return false, nil
	}) != nil {
		return last
	}
	return nil
}

func (p probe) send(ctx context.Context, c client.Client, spec v1alpha1.HookRunSpec) error {
	run := &v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{probeLabel: p.feature}}, Spec: spec}
	return c.Create(ctx, run, client.DryRunAll)
}

// ProbedFeature returns the feature of which the webhook is the probe, if it is one.
func ProbedFeature(webhook string) (feature string, isProbe bool) {
	return strings.CutPrefix(strings.TrimSuffix(webhook, "."+v1alpha1.GroupVersion.Group), probePrefix)
}

// CallProbe has the API server call a feature's probe once, for an administrator of that user name.
func CallProbe(ctx context.Context, c client.Client, feature, user string) error {
	// The policy comes before the webhooks, and admits a person's run only if it is a move's.
	err := probe{feature: feature}.send(ctx, c, v1alpha1.HookRunSpec{Event: v1alpha1.BeforeMove, Requester: user, Object: v1alpha1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "HookRun", Resource: "hookruns", Name: "probe", UID: "probe",
	}})
	switch {
	case err == nil:
		return errors.New("the API server does not call it")
	case strings.Contains(err.Error(), probeAnswer):
		return nil
	}
	return err
}
