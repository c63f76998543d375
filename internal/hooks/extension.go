package hooks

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
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/objects"
)

// This file makes the gate a Runtime Extension of Cluster API, whose topology controller asks until it may go on.

const (
	runtimeHooks = "hooks.runtime.cluster.x-k8s.io/v1alpha1"
	// extensionPath is followed by "discovery", or by a hook and its handler.
	extensionPath = "/extension/{name}/{uid}/{generation}/" + runtimeHooks + "/{call...}"
	extensionDoor = door("extension")

	// topologyController is the requester of these runs. Cluster API does not say who caused them.
	topologyController = "system:cluster-api:topology-controller"
	askAgainSeconds    = 3
	maxExtensionCall   = 4 << 20
)

var (
	clusterKind = schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}

	clusterEvents = []v1alpha1.Event{
		v1alpha1.BeforeClusterCreate, v1alpha1.AfterControlPlaneInitialized, v1alpha1.BeforeClusterUpgrade,
		v1alpha1.BeforeControlPlaneUpgrade, v1alpha1.AfterControlPlaneUpgrade, v1alpha1.BeforeWorkersUpgrade,
		v1alpha1.AfterWorkersUpgrade, v1alpha1.AfterClusterUpgrade, v1alpha1.BeforeClusterDelete,
	}
)

func ofCluster(event v1alpha1.Event) bool { return slices.Contains(clusterEvents, event) }

type extensionCall struct {
	Settings struct {
		Token string `json:"token"`
	} `json:"settings"`
	Cluster struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	} `json:"cluster"`
	From    string `json:"fromKubernetesVersion"`
	To      string `json:"toKubernetesVersion"`
	Reached string `json:"kubernetesVersion"`
}

type extensionAnswer struct {
	Status            string             `json:"status"`
	Message           string             `json:"message,omitempty"`
	RetryAfterSeconds int32              `json:"retryAfterSeconds,omitempty"`
	Handlers          []extensionHandler `json:"handlers,omitempty"`
}

type extensionHandler struct {
	Name        string `json:"name"`
	RequestHook struct {
		APIVersion string         `json:"apiVersion"`
		Hook       v1alpha1.Event `json:"hook"`
	} `json:"requestHook"`
	TimeoutSeconds int32                  `json:"timeoutSeconds"`
	FailurePolicy  v1alpha1.FailurePolicy `json:"failurePolicy"`
}

// tokenOf proves that a call comes from a reader of the Hook's ExtensionConfig. It is among the settings,
// since Cluster API copies the URL into errors that tenants read.
func (c *cluster) tokenOf(hook types.UID) string {
	return hex.EncodeToString(c.Certificates.Fingerprint([]byte("extension/" + hook)))
}

func (g *gate) serveExtension(w http.ResponseWriter, req *http.Request) {
	to, ok := routeOf(req)
	var call extensionCall
	if !ok || json.NewDecoder(http.MaxBytesReader(w, req.Body, maxExtensionCall)).Decode(&call) != nil {
		http.Error(w, "this is no call of Cluster API's", http.StatusBadRequest)
		return
	}
	name, _, _ := strings.Cut(req.PathValue("call"), "/")
	if name != "discovery" && !hmac.Equal([]byte(call.Settings.Token), []byte(g.tokenOf(to.uid))) {
		http.Error(w, "only Cluster API may start these hooks", http.StatusForbidden)
		return
	}
	ctx, cancel := context.WithTimeout(req.Context(), answerWithin)
	defer cancel()
	r := &request{gate: g, door: extensionDoor, arrived: time.Now(), namespaces: map[string]namespace{}}
	r.review.UserInfo = authenticationv1.UserInfo{Username: topologyController}

	answer := extensionAnswer{Status: "Success"}
	armed, err := r.load(ctx, to)
	switch {
	case name == "discovery" && err != nil:
		answer = extensionAnswer{Status: "Failure", Message: err.Error()}
	case name == "discovery" && armed:
		answer.Handlers = handlersOf(r.guard)
	case armed:
		answer.Message, err = r.holdCluster(ctx, name, call)
	}
	if err != nil && name != "discovery" {
		if response := r.troubled(ctx, to.hook, err); !response.Allowed {
			answer.Message = response.Result.Message
		}
	}
	if answer.Message != "" && answer.Status == "Success" {
		answer.RetryAfterSeconds = askAgainSeconds
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // a caller that has gone will ask again
}

func handlersOf(g *guard) (handlers []extensionHandler) {
	for _, event := range g.events {
		if ofCluster(event) {
			h := extensionHandler{Name: strings.ToLower(string(event)), TimeoutSeconds: int32(webhookTimeout / time.Second), FailurePolicy: g.policyAt(extensionDoor)}
			h.RequestHook.APIVersion, h.RequestHook.Hook = runtimeHooks, event
			handlers = append(handlers, h)
		}
	}
	return handlers
}

// holdCluster returns why the Cluster must wait, or nothing. It believes the call only about which Cluster that is.
func (r *request) holdCluster(ctx context.Context, name string, call extensionCall) (string, error) {
	i := slices.IndexFunc(clusterEvents, func(event v1alpha1.Event) bool { return strings.EqualFold(string(event), name) })
	if i < 0 || r.guard.kind != clusterKind {
		return "", nil
	}
	resource, err := r.objects.Resolve(ctx, clusterKind)
	if err != nil {
		return "", err
	}
	r.resource = resource.Resource
	object, err := r.objects.Get(ctx, v1alpha1.ObjectReference{
		APIVersion: resource.GroupVersion().String(), Resource: resource.Resource,
		Namespace: call.Cluster.Metadata.Namespace, Name: call.Cluster.Metadata.Name, UID: call.Cluster.Metadata.UID,
	})
	if err != nil {
		if errors.Is(err, objects.ErrGone) {
			return "", nil
		}
		return "", fmt.Errorf("reading Cluster %s: %w", client.ObjectKey{Namespace: call.Cluster.Metadata.Namespace, Name: call.Cluster.Metadata.Name}, err)
	}
	s, err := r.subjectOf(ctx, occurrence{event: clusterEvents[i], object: object, old: object}, func(*guard) bool { return true })
	if err != nil || !r.speaksFor(s) {
		return "", err
	}
	// A pass covers the versions, and not the generation, which Cluster API raises itself along the way.
	s.Object.Generation, s.Waiter = 0, nil
	if to := cmp.Or(call.To, call.Reached); to != "" {
		s.Change = &v1alpha1.RunChange{Versions: &v1alpha1.Versions{From: call.From, To: to}, Digest: call.From + ">" + to}
	}
	runs, err := r.joinAll(ctx, []subject{s})
	if err != nil || r.guard.audit || s.Event == v1alpha1.AfterControlPlaneInitialized { // which Cluster API does not wait for
		return "", err
	}
	if response := r.answer(runs, time.Now()); !response.Allowed {
		return response.Result.Message, nil
	}
	return "", nil
}
