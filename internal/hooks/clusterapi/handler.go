// Package clusterapi makes the operator a Runtime Extension of Cluster API, whose topology controller asks until it may go on.
package clusterapi

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

const (
	// Pattern is followed by "discovery", or by a hook and its handler.
	Pattern = "/extension/{name}/{uid}/{generation}/" + apiVersion + "/{call...}"

	// Cluster API is told to ask again after a quarter of the run's age, and at least this often.
	maxRetryAfter = 15 * time.Second
	answerWithin  = routes.Timeout - 3*time.Second
	maxRequest    = 4 << 20
)

// Handler serves Pattern, on every replica.
type Handler struct {
	// Cache has the installation's state.
	Cache   client.Reader
	Live    client.Reader
	Objects *kube.Client
	Hooks   *lookup.Hooks
	Runs    *store.Store
	Clock   clock.PassiveClock
	Matcher match.Matcher
	Tokens  Tokens
}

// Tokens is a keyed hash. A token proves that a call comes from a reader of the Hook's ExtensionConfig. It is among the
// settings, since Cluster API copies the URL into errors that tenants read.
type Tokens func([]byte) []byte

func (t Tokens) of(hook types.UID) string { return hex.EncodeToString(t([]byte("extension/" + hook))) }

func handlerName(event v1alpha1.Event) string { return strings.ToLower(string(event)) }

// failurePolicy is the same for all lifecycle events.
func failurePolicy(hook *match.Hook) v1alpha1.FailurePolicy {
	if hook.Audit {
		return v1alpha1.FailurePolicyIgnore
	}
	return hook.Spec.FailurePolicyFor(v1alpha1.BeforeClusterCreate)
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call request
	generation, err := strconv.ParseInt(r.PathValue("generation"), 10, 64)
	if err != nil || json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&call) != nil {
		http.Error(w, "this is no call of Cluster API's", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
	defer cancel()
	named := v1alpha1.RunHook{Name: r.PathValue("name"), UID: types.UID(r.PathValue("uid"))}
	_ = h.Hooks.Cluster.Await(ctx, 0) // if it fails, the Hook is not known yet
	hook := h.Hooks.Get(types.NamespacedName{Name: named.Name})
	if hook != nil && (hook.UID != named.UID || hook.Generation < generation) {
		hook = nil
	}

	name, _, _ := strings.Cut(r.PathValue("call"), "/")
	event := slices.IndexFunc(change.ClusterEvents, func(event v1alpha1.Event) bool { return handlerName(event) == name })
	var answer response
	switch {
	case name == "discovery": // which comes without the settings
		answer = discover(hook)
	case !hmac.Equal([]byte(call.Settings.Token), []byte(h.Tokens.of(named.UID))):
		http.Error(w, "only Cluster API may start these hooks", http.StatusForbidden)
		return
	case event < 0:
		http.NotFound(w, r)
		return
	case hook == nil:
		answer = h.answerUnknown(ctx, named, change.ClusterEvents[event])
	default:
		answer = h.answer(ctx, hook, change.ClusterEvents[event], call)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // a caller that has gone will ask again
}

const notKnown = "this replica does not know that Hook, or not yet"

// discover reads nothing from the API server, since anyone may call it. Cluster API repeats a discovery that has failed.
// It takes no notice of a disarm: Cluster API keeps the answer, and this replica may not know of the rearm yet.
func discover(hook *match.Hook) response {
	if hook == nil {
		return response{Status: callFailed, Message: notKnown}
	}
	answer := goOn
	for _, event := range change.ClusterEvents {
		if hook.Unusable == nil && hook.On(event) {
			d := discoveredHandler{Name: handlerName(event), TimeoutSeconds: int32(routes.Timeout / time.Second), FailurePolicy: failurePolicy(hook)}
			d.RequestHook.APIVersion, d.RequestHook.Hook = apiVersion, event
			answer.Handlers = append(answer.Handlers, d)
		}
	}
	return answer
}

// answerUnknown lets Cluster API go on if the Hook is gone, and has it ask again if only the cache is behind.
func (h *Handler) answerUnknown(ctx context.Context, named v1alpha1.RunHook, event v1alpha1.Event) response {
	var stored v1alpha1.Hook
	if err := h.Live.Get(ctx, client.ObjectKey{Name: named.Name}, &stored); client.IgnoreNotFound(err) == nil && stored.UID != named.UID {
		return goOn
	}
	return askAgain(event, time.Second, notKnown)
}

func (h *Handler) answer(ctx context.Context, hook *match.Hook, event v1alpha1.Event, call request) response {
	run, err := h.join(ctx, hook, event, call)
	if _, limited := errors.AsType[hookrun.LimitError](err); limited && !hook.Audit {
		return askAgain(event, maxRetryAfter, err.Error()+".")
	} else if err != nil {
		log.FromContext(ctx).Error(err, "Cannot answer Cluster API", "hook", hook.Name)
		if failurePolicy(hook) == v1alpha1.FailurePolicyIgnore && (hook.Audit || !apierrors.IsConflict(err)) {
			return goOn
		}
		return askAgain(event, maxRetryAfter, fmt.Sprintf("hook %s cannot check this request: %v.", hook.Name, err))
	}
	if run == nil || hook.Audit || !waits(event) || hookrun.Passed(run) {
		return goOn
	}
	what, after := hookrun.DescribeEvent(&run.Spec), min(h.Clock.Since(run.CreationTimestamp.Time)/4, maxRetryAfter)
	if hookrun.Refusing(run) {
		return askAgain(event, after, hookrun.RefusedMessage(what, run))
	}
	return askAgain(event, after, hookrun.HeldMessage(what, hookrun.Preview(run, h.Clock.Now()), run.Name, run.Name))
}

// waits is false of the one event at which Cluster API does not wait.
func waits(event v1alpha1.Event) bool { return event != v1alpha1.AfterControlPlaneInitialized }

func askAgain(event v1alpha1.Event, after time.Duration, message string) response {
	if !waits(event) { // only a failure makes it call again
		return response{Status: callFailed, Message: text.Line(message)}
	}
	return response{Status: callSucceeded, Message: text.Line(message), RetryAfterSeconds: max(int32(after/time.Second), 1)}
}

// join returns the run that the Cluster needs, or nil if hook does not select it. It judges the stored Cluster, not the one in the call.
func (h *Handler) join(ctx context.Context, hook *match.Hook, event v1alpha1.Event, call request) (*v1alpha1.HookRun, error) {
	if installation, err := install.ReadInstallation(ctx, h.Cache); err != nil || installation.Disarmed != "" {
		return nil, client.IgnoreNotFound(err)
	}
	resource, err := h.Objects.Resolve(ctx, match.ClusterKind)
	if err != nil {
		return nil, err
	}
	named := call.Cluster.Metadata
	ref := v1alpha1.ObjectReference{
		APIVersion: resource.GroupVersion().String(), Kind: resource.Kind, Resource: resource.Resource,
		Namespace: named.Namespace, Name: named.Name, UID: named.UID,
	}
	cluster, err := h.Objects.Get(ctx, ref)
	if errors.Is(err, kube.ErrGone) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", hookrun.Describe(ref), err)
	}
	// The topology controller's cache is behind. No Hook applies any more, and yet it must not act.
	if cluster.GetDeletionTimestamp() != nil && event != v1alpha1.BeforeClusterDelete {
		return nil, hookrun.Limitf("%s is being deleted", hookrun.Describe(ref))
	}

	matcher := h.Matcher
	matcher.NamespaceLabels = lookup.NewNamespaces(h.Live).Labels
	matcher.Request = &match.Request{User: match.TopologyController, Variable: func(change.Event) (map[string]any, error) {
		kind := cluster.GroupVersionKind()
		return runtime.DefaultUnstructuredConverter.ToUnstructured(&admissionv1.AdmissionRequest{
			Name: ref.Name, Namespace: ref.Namespace, Kind: metav1.GroupVersionKind(kind), Resource: metav1.GroupVersionResource(resource.GroupVersionResource),
			UserInfo: authenticationv1.UserInfo{Username: match.TopologyController}, DryRun: new(false),
		})
	}}
	inMode := match.Filter(h.Hooks.Cluster.Index.For(match.ClusterKind, ref.Namespace), func(other *match.Hook) bool { return other.Audit == hook.Audit })
	s, err := matcher.Select(ctx, inMode, change.Event{Type: event, Object: cluster, Old: cluster})
	if err != nil || !slices.ContainsFunc(s.Selecting, hookrun.SameAs(hook.RunHook)) {
		return nil, err
	}

	// A pass covers the versions, and not the generation, which Cluster API raises itself along the way. So ref has none.
	wanted := hookrun.Request{
		HookRunSpec:  v1alpha1.HookRunSpec{Event: event, Object: ref, Requester: match.TopologyController, Hooks: s.Selecting},
		NotSelecting: s.NotSelecting, ByController: true, Seen: cluster,
	}
	if hook.Audit {
		wanted.Mode = v1alpha1.ModeAudit
	}
	if to := cmp.Or(call.To, call.Reached); to != "" {
		wanted.Change = &v1alpha1.RunChange{Versions: &v1alpha1.Versions{From: call.From, To: to}, Digest: call.From + ">" + to}
	}
	return h.Runs.Join(ctx, wanted)
}
