package disarm

import (
	"context"
	"fmt"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/install"
)

// Rearm tells the operator to enforce Hooks and Pauses again. It returns the installation as it was before.
func Rearm(ctx context.Context, c client.Client) (install.Installation, error) {
	before, err := install.ReadInstallation(ctx, c)
	if apierrors.IsNotFound(err) {
		return before, install.ErrNotInstalled
	} else if err != nil || before.Disarmed == "" {
		return before, err
	}
	return before, install.Rearm(ctx, c)
}

// ExpectsWebhooks is false if the operator is known to run without the hooks feature.
func ExpectsWebhooks(installation install.Installation) bool {
	operator, known := installation.Operator()
	return !known || slices.Contains(operator.Features, "hooks")
}

// AwaitWebhooks reports whether an operator publishes its webhooks within timeout.
func AwaitWebhooks(ctx context.Context, c client.Reader, timeout time.Duration) (bool, error) {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		webhooks, err := readWebhooks(ctx, c)
		// The install manifest makes an empty configuration. The operator's has an owner.
		return webhooks != nil && len(webhooks.OwnerReferences) > 0, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return false, nil
	}
	return err == nil, err
}

// readWebhooks returns Interlock's validating configuration, or nil if there is none.
func readWebhooks(ctx context.Context, c client.Reader) (*registrationv1.ValidatingWebhookConfiguration, error) {
	var configuration registrationv1.ValidatingWebhookConfiguration
	switch err := c.Get(ctx, client.ObjectKey{Name: install.ConfigurationName}, &configuration); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading ValidatingWebhookConfiguration %s: %w", install.ConfigurationName, err)
	}
	return &configuration, nil
}
