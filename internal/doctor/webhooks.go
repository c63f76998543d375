package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/webhook"
)

func (d Doctor) checkCertificates(ctx context.Context) (summary string, found []Finding, err error) {
	webhooks, err := webhook.ReadWebhooks(ctx, d.Client)
	summary = "no webhook needs one"
	for _, w := range webhooks {
		expiry, overdue, err := webhook.Expiry(w.ClientConfig.CABundle, time.Now())
		f := Finding{State: Problem, Object: "webhook " + w.Name, Cure: "the operator renews it, so " + d.cureOperator()}
		switch until := expiry.UTC().Format(time.RFC3339); {
		case err != nil:
			f.Message = fmt.Sprintf("its CA bundle is unusable: %v", err)
		case time.Now().After(expiry):
			f.Message = "its certificate expired at " + until
		case overdue:
			f.State, f.Message = Warning, "its certificate expires at "+until+", and should have been renewed"
		default:
			summary = "valid until " + until
			continue
		}
		return "", []Finding{f}, nil // all have one bundle, unless someone has edited them
	}
	return summary, nil, err
}

// checkWebhooks has the API server call the operator, since only that tests the network path and the certificate.
func (d Doctor) checkWebhooks(ctx context.Context) (summary string, found []Finding, err error) {
	webhooks, err := webhook.ReadWebhooks(ctx, d.Client)
	if err != nil {
		return "", nil, err
	}
	summary, guarded := "there are none", false
	for _, w := range webhooks {
		feature, isProbe := webhook.ProbedFeature(w.Name)
		if !isProbe {
			continue
		}
		guarded = guarded || feature == "hooks"
		switch err := webhook.CallProbe(ctx, d.Client, feature, d.User); {
		case apierrors.IsForbidden(err):
			return "", nil, err
		case err != nil:
			return "", []Finding{{
				State: Problem, Object: "webhook " + w.Name, Message: err.Error(),
				Cure: d.cureOperator() + "; check firewalls and NetworkPolicies. If requests must go through now, `interlock disarm`",
			}}, nil
		}
		summary = "the API server reaches the operator"
	}
	switch {
	case !d.enabled("hooks") || d.disarmed != "":
		return summary, nil, nil
	case !guarded:
		return "", []Finding{{State: Problem, Message: "those of Hooks are missing, so no request is held", Cure: d.cureOperator()}}, nil
	}
	found, err = d.checkPolicy(ctx)
	return summary, found, err
}

func (d Doctor) checkPolicy(ctx context.Context) ([]Finding, error) {
	switch err := webhook.Forge(ctx, d.Client); {
	case err == nil:
		return []Finding{{
			State: Problem, Object: "ValidatingAdmissionPolicy " + install.ConfigurationName, Cure: "the operator puts it back, so " + d.cureOperator(),
			Message: "it is not in effect, so whoever may write a HookRun can pass it",
		}}, nil
	case strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+install.ConfigurationName+"'"):
		return nil, nil
	default:
		return nil, fmt.Errorf("trying the admission policy: %w", err)
	}
}
