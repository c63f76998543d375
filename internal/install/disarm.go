package install

import (
	"context"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/kube"
)

const (
	// ConfigurationName is the name of both our webhook configurations.
	ConfigurationName = "interlock"

	disarmedAnnotation = "interlock.dev/disarmed"

	// UntilReinstalled ends the note of a disarm that is part of uninstalling. The CRDs stay, and so does the note.
	UntilReinstalled = " for uninstalling"
)

// Disarm tells the operator, alive or not, to stop, and removes the webhooks. The note says who did, and when.
func Disarm(ctx context.Context, c client.Client, note string) error {
	// The annotation comes first, or a live operator would put the webhooks back.
	if err := annotateCRD(ctx, c, anchorName, disarmedAnnotation, &note); client.IgnoreNotFound(err) != nil {
		return err
	}
	return RemoveWebhooks(ctx, c)
}

// Rearm lets the operator put its webhooks back. It returns a NotFound error if Interlock is not installed.
func Rearm(ctx context.Context, c client.Client) error {
	return annotateCRD(ctx, c, anchorName, disarmedAnnotation, nil)
}

// RearmIfReinstalled ends the disarm of an uninstall, once an install has put the empty webhook configuration back.
func RearmIfReinstalled(ctx context.Context, live client.Client) error {
	installation, err := ReadInstallation(ctx, live)
	if err != nil || !strings.HasSuffix(installation.Disarmed, UntilReinstalled) {
		return err
	}
	var configuration admissionv1.ValidatingWebhookConfiguration
	if err := live.Get(ctx, client.ObjectKey{Name: ConfigurationName}, &configuration); err != nil || len(configuration.Webhooks) > 0 {
		return client.IgnoreNotFound(err)
	}
	return Rearm(ctx, live)
}

// RemoveWebhooks deletes those of our webhook configurations that exist.
func RemoveWebhooks(ctx context.Context, c client.Client) error {
	// The validating one holds requests, so it goes first.
	for _, kind := range []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"} {
		configuration := kube.NewObject(admissionv1.SchemeGroupVersion.WithKind(kind), "", ConfigurationName)
		if err := c.Delete(ctx, configuration); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s %s: %w", kind, ConfigurationName, err)
		}
	}
	return nil
}
