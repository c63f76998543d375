package console

import (
	"context"
	"net/http"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
)

const (
	fieldOwner = "interlock-console"
	// maxRequests is how many pages and streams one user may have under way.
	maxRequests = 32
	// rightsLast is how long a list of runs goes by the same answer about a right.
	rightsLast = time.Minute
	maxRights  = 20_000
)

// user is a connection to the cluster with one person's credentials.
type user struct {
	kube.Connection
	pods corev1client.PodsGetter
	name string
	// namespace is that of their kubeconfig, if they have one.
	namespace string

	requests chan struct{}
	rights   *cache.LRUExpireCache
}

func connect(ctx context.Context, config *rest.Config) (*user, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // the API server has its own fairness
	config.WarningHandlerWithContext = rest.NoWarnings{}
	connection, err := kube.Connect(config, fieldOwner, rest.NoWarnings{})
	if err != nil {
		return nil, err
	}
	u := &user{Connection: connection, requests: make(chan struct{}, maxRequests), rights: cache.NewLRUExpireCache(maxRights)}
	if u.pods, err = corev1client.NewForConfig(config); err != nil {
		return nil, err
	}
	if u.name, err = kube.User(ctx, u); err != nil {
		return nil, err
	}
	return u, nil
}

func (u *user) serve(w http.ResponseWriter, r *http.Request, p page) error {
	select {
	case u.requests <- struct{}{}:
		defer func() { <-u.requests }()
	default:
		return problem{status: http.StatusTooManyRequests, title: "Too many pages are open", cure: "Close some of the console's windows, and reload."}
	}
	if err := r.ParseForm(); err != nil {
		return badInput(err)
	}
	return p(w, r, u)
}

// may asks the API server each time.
func (u *user) may(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	return kube.May(ctx, u, right)
}

// mayLately is may for a list of thousands of runs. It remembers, and first asks for all names in all namespaces.
func (u *user) mayLately(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	everywhere := right
	everywhere.Namespace, everywhere.Name = "", ""
	for _, right := range []authorizationv1.ResourceAttributes{everywhere, right} {
		allowed, known := u.rights.Get(right)
		if !known {
			var err error
			if allowed, err = u.may(ctx, right); err != nil {
				return false, err
			}
			u.rights.Add(right, allowed, rightsLast)
		}
		if allowed.(bool) {
			return true, nil
		}
	}
	return false, nil
}

// disarmed says since when and by whom. It is empty if Interlock is armed, or the user may not read CRDs.
func (u *user) disarmed(ctx context.Context) string {
	installation, _ := install.ReadInstallation(ctx, u)
	return installation.Disarmed
}
