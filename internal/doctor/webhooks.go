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

func (e exam) checkCertificates(ctx context.Context) (fine string, found []Finding, err error) {
	webhooks, err := webhook.ReadWebhooks(ctx, e.Client)
	fine = "no webhook needs one"
	for _, w := range webhooks {
		expiry, overdue, err := webhook.Expiry(w.ClientConfig.CABundle, time.Now())
		f := Finding{State: Problem, Object: "webhook " + w.Name, Cure: "the operator renews it, so " + e.cureOperator()}
		switch until := expiry.UTC().Format(time.RFC3339); {
		case err != nil:
			f.Message = fmt.Sprintf("its CA bundle is unusable: %v", err)
		case time.Now().After(expiry):
			f.Message = "its certificate expired at " + until
		case overdue:
			f.State, f.Message = Warning, "its certificate expires at "+until+", and should have been renewed"
		default:
			fine = "valid until " + until
			continue
		}
		return "", []Finding{f}, nil // all have one bundle, unless someone has edited them
	}
	return fine, nil, err
}

// checkWebhooks has the API server call the operator, which tests the network and the certificate as no look from here could.
func (e exam) checkWebhooks(ctx context.Context) (fine string, found []Finding, err error) {
	webhooks, err := webhook.ReadWebhooks(ctx, e.Client)
	if err != nil {
		return "", nil, err
	}
	fine, guarded := "there are none", false
	for _, w := range webhooks {
		job, isProbe := webhook.ProbedFeature(w.Name)
		if !isProbe {
			continue
		}
		guarded = guarded || job == "hooks"
		switch err := webhook.CallProbe(ctx, e.Client, job, e.User); {
		case apierrors.IsForbidden(err):
			return "", nil, err
		case err != nil:
			return "", []Finding{{
				State: Problem, Object: "webhook " + w.Name, Message: err.Error(),
				Cure: e.cureOperator() + "; check firewalls and NetworkPolicies. If requests must go through now, `interlock disarm`",
			}}, nil
		}
		fine = "the API server reaches the operator"
	}
	switch {
	case !e.does("hooks") || e.disarmed != "":
		return fine, nil, nil
	case !guarded:
		return "", []Finding{{State: Problem, Message: "those of Hooks are missing, so no request is held", Cure: e.cureOperator()}}, nil
	}
	found, err = e.checkPolicy(ctx)
	return fine, found, err
}

func (e exam) checkPolicy(ctx context.Context) ([]Finding, error) {
	switch err := webhook.Forge(ctx, e.Client); {
	case err == nil:
		return []Finding{{
			State: Problem, Object: "ValidatingAdmissionPolicy " + install.ConfigurationName, Cure: "the operator puts it back, so " + e.cureOperator(),
			Message: "it is not in effect, so whoever may write a HookRun can pass it",
		}}, nil
	case strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+install.ConfigurationName+"'"):
		return nil, nil
	default:
		return nil, fmt.Errorf("trying the admission policy: %w", err)
	}
}
