// Package admit answers admission requests for Hooks, on every replica. It starts or joins the runs that a request
// needs, and answers by their status. It calls no subscriber.
package admit

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/author"
	"interlock.dev/interlock/internal/hooks/gitops"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
)

const (
	// answerWithin is for everything: past the webhook's timeout, a request under Ignore would go through.
	answerWithin = routes.Timeout - 3*time.Second
	// maxAudited is how many runs one audit annotation names. The delete of a namespace may have thousands.
	maxAudited = 100
)

// Handler serves routes.Pattern.
type Handler struct {
	// Client reads from the cache.
	Client  client.Client
	Live    client.Reader
	Objects *kube.Client
	Hooks   *lookup.Hooks
	Kinds   *lookup.Kinds
	Records *lookup.Records
	Owners  gitops.Owners
	Runs    *store.Store
	Authors author.Authors
	Clock   clock.PassiveClock
	// LocalRunWait is how long a person's answer may wait for the LocalRun that it names.
	LocalRunWait time.Duration
	// Matcher has what is the same for every request.
	Matcher match.Matcher

	openCalls openCalls
	// shown are the objects to add to each run of a GitOps controller, and admitted the entries to add to each of its owners.
	shown    batches[string, v1alpha1.ReleaseObject]
	admitted batches[v1alpha1.ObjectReference, gitops.Entry]
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	address, err := routes.AddressOf(r)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	(&admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, review admission.Request) admission.Response {
		return h.Admit(ctx, address, review)
	})}).ServeHTTP(w, r)
}

// Admit answers one call of the webhook at address.
func (h *Handler) Admit(ctx context.Context, address routes.Address, review admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	r := &request{
		handler: h, address: address, review: review, resource: review.Resource.Resource, arrived: h.Clock.Now(),
		byPerson: h.Matcher.Users.IsPerson(review.UserInfo.Username), namespaces: lookup.NewNamespaces(h.Live),
	}
	response, err := r.admit(ctx)
	if err != nil {
		response = r.answerError(ctx, err)
	}
	if !response.Allowed {
		response.Warnings = r.warningForHelm(response.Result.Message)
	} else if len(r.admittedBy) > 0 {
		response.AuditAnnotations = map[string]string{"run": strings.Join(r.admittedBy[:min(len(r.admittedBy), maxAudited)], ",")}
	}
	return response.WithWarnings(r.warnings...)
}

func (r *request) admit(ctx context.Context) (admission.Response, error) {
	if err := r.handler.Hooks.In(r.address.Local).Await(ctx, r.address.Revision); err != nil {
		return allow(), err
	}
	if installation, err := install.ReadInstallation(ctx, r.handler.Client); err != nil || installation.Disarmed != "" {
		return allow(), client.IgnoreNotFound(err)
	}
	switch r.address.Route {
	case routes.DeleteNamespace, routes.DeleteCRD:
		return r.admitCascade(ctx)
	case routes.SelectNamespace:
		return r.admitNamespaceSelection(ctx)
	case routes.Release, routes.ReleaseProgress:
		return r.admitRelease(ctx)
	}

	kind, err := r.kind(ctx)
	if err != nil {
		return allow(), err
	}
	if err := r.useHooks(ctx, r.index().For(kind, r.review.Namespace)); err != nil || len(r.called) == 0 {
		return allow(), err
	}
	if response, goOn, err := r.leaveToRelease(ctx); !goOn {
		return response, err
	}
	switch r.address.Route {
	case routes.Create, routes.Update, routes.Scale:
		return r.admitWrite(ctx)
	case routes.Delete, routes.Evict:
		return r.admitDelete(ctx)
	case routes.Select, routes.SelectScale:
		return r.admitSelection(ctx)
	case routes.Pause:
		return r.pauseInWrite(ctx)
	case routes.Finalizer:
		return r.addFinalizers(ctx)
	}
	return allow(), fmt.Errorf("this replica does not know route %q, so it must be older than the leader", r.address.Route)
}
