package hooks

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
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
)

// Admission configuration has no status. To learn which revision the API server enforces, and that it can reach us,
// the configuration has one more webhook, which denies a marked dry run with the revision in its own URL.
const (
	probePath    = "/probe/{revision}"
	probeLabel   = "interlock.dev/probe"
	probeTimeout = 5 * time.Second
	// probeAnswer tells our denial from the error of a failed call, which quotes the URL and so the revision too.
	probeAnswer = "reached at revision "
)

// withProbe adds the probe to webhooks, and returns the revision that it will echo.
func withProbe(webhooks []admissionv1.ValidatingWebhook, endpoint admission.Endpoint) (*admissionv1.ValidatingWebhookConfiguration, string, error) {
	content, err := json.Marshal(webhooks)
	if err != nil {
		return nil, "", err
	}
	revision := fmt.Sprintf("%.8x", sha256.Sum256(content))
	probe := newWebhook("probe", endpoint.At("/probe/"+revision), rule(admissionv1.Create, v1alpha1.GroupVersion.Group, "hookruns"))
	probe.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{probeLabel: "true"}}
	probe.FailurePolicy = new(admissionv1.Fail) // so that the API server tells us why it cannot call
	probe.TimeoutSeconds = new(int32(3))
	return &admissionv1.ValidatingWebhookConfiguration{Webhooks: append(webhooks, probe)}, revision, nil
}

func serveProbe(w http.ResponseWriter, r *http.Request) {
	echo := webhook.HandlerFunc(func(context.Context, webhook.Request) webhook.Response {
		return webhook.Denied(probeAnswer + r.PathValue("revision"))
	})
	(&webhook.Webhook{Handler: echo}).ServeHTTP(w, r)
}

// awaitEffect waits until the API server enforces revision and the policy on runs.
func awaitEffect(ctx context.Context, c client.Client, revision string) error {
	forged := v1alpha1.Decision{Hook: "probe", Action: v1alpha1.ActionSkip, User: "probe"}
	last := errors.New("the API server did not answer a dry run")
	if wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, probeTimeout, true, func(ctx context.Context) (bool, error) {
		err := expectDenial(ctx, c, "the webhook configuration", probeAnswer+revision)
		if err == nil {
			err = expectDenial(ctx, c, "the admission policy", onlyTheOperator, forged)
		}
		if ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	}) != nil {
		return last
	}
	return nil
}

func expectDenial(ctx context.Context, c client.Client, by, want string, decisions ...v1alpha1.Decision) error {
	err := c.Create(ctx, &v1alpha1.HookRun{
		ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{probeLabel: "true"}},
		Spec:       v1alpha1.HookRunSpec{Event: v1alpha1.BeforeDelete, Decisions: decisions},
	}, client.DryRunAll)
	switch {
	case err == nil:
		return fmt.Errorf("the API server does not apply %s", by)
	case !strings.Contains(err.Error(), want):
		return fmt.Errorf("probing %s: %w", by, err)
	}
	return nil
}
