package chaos

import (
	"context"
	cryptorand "crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/internal/sandbox/kwokdriver"
	"interlock.dev/interlock/test/chaos/check"
)

//go:embed testdata/world.yaml
var manifests string

// The paths of collections.
const (
	custom     = "/apis/chaos.example.com/v1"
	ours       = "/apis/interlock.dev/v1alpha1"
	widgets    = custom + "/namespaces/default/widgets"
	gadgets    = custom + "/namespaces/default/gadgets"
	apps       = custom + "/namespaces/default/apps"
	machines   = ours + "/namespaces/default/interlockmachines"
	hooks      = ours + "/hooks"
	runs       = ours + "/hookruns"
	pauses     = ours + "/pauses"
	namespaces = "/api/v1/namespaces"
	pods       = namespaces + "/default/pods"
	secrets    = namespaces + "/default/secrets"
	crds       = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	bindings   = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
)

// world is the cluster, and all that the operator talks to.
type world struct {
	*sandbox.Cluster
	t *testing.T
	// ctx ends all waiting.
	ctx        context.Context
	giveUp     context.CancelFunc
	background sync.WaitGroup
	// abandoned is set if a fault could not be made or mended, so that there is nothing to judge.
	abandoned atomic.Bool

	// bob runs the workload, and alice decides on his runs. gitops is a service account with every right.
	admin, alice, bob, gitops rest.Interface
	// helm is bob's.
	helm      func(context.Context, ...string) *exec.Cmd
	tenants   map[string]tenant
	operators *operators
	server    *server
	driver    *kwokdriver.Driver
	secret    string
}

func newWorld(t *testing.T) *world {
	g := NewWithT(t)
	log.SetLogger(logr.Discard())
	cluster, err := sandbox.Start(t.Context(), sandbox.Options{Controllers: true, AuditWrites: true, Race: *race})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cluster.Stop)
	w := &world{Cluster: cluster, t: t, secret: cryptorand.Text()[:24], server: startServer(t)}
	w.ctx, w.giveUp = context.WithCancel(t.Context())
	t.Cleanup(w.background.Wait)

	connect := func(name string, groups ...string) rest.Interface {
		user, err := cluster.User(name, groups...)
		g.Expect(err).NotTo(HaveOccurred())
		user.Config.WarningHandler = rest.NoWarnings{}
		return kubernetes.NewForConfigOrDie(user.Config).RESTClient()
	}
	w.admin, w.alice, w.bob = connect("admin", "system:masters"), connect("alice", "system:masters"), connect("bob")
	w.gitops = connect("system:serviceaccount:default:gitops", "system:masters")
	bob, err := cluster.User("bob")
	g.Expect(err).NotTo(HaveOccurred())
	w.helm = bob.Helm

	s := w.story("setup", 0)
	for _, kind := range []string{"Widget", "Gadget", "App", "Part"} {
		s.define(kind)
	}
	w.operators = startOperators(w)
	w.driver, err = cluster.StartDriver(w.ctx)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(w.driver.Stop)
	w.driver.Intercept(w.server.interceptDriver)

	apply := cluster.Kubectl(w.ctx, "apply", "--server-side", "-f", "-")
	apply.Stdin = strings.NewReader(strings.NewReplacer("$URL", w.server.URL, "$CLOSED", closedNowAndThen()).Replace(manifests))
	out, err := apply.CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(out))
	defer time.AfterFunc(patience, w.giveUp).Stop()
	s.create(secrets, fmt.Sprintf(`{metadata: {name: bootstrap}, stringData: {value: %s}}`, w.secret))
	for _, hook := range w.state().Hooks {
		s.await(hooks+"/"+hook.Name, "Ready", isReady)
	}
	// By now the operator has published its webhooks. A LocalHook that is written before that has no author.
	w.tenants = map[string]tenant{}
	for _, name := range tenantNames {
		w.tenants[name] = tenant{namespace: name, dev: connect(name + "-dev"), lead: connect(name + "-lead")}
		w.tenants[name].moveIn(s)
	}
	for _, hook := range w.state().LocalHooks {
		s.await(w.tenants[hook.Namespace].path(ours, "localhooks/"+hook.Name), "Ready", isReady)
	}
	s.await(ours+"/reconcilers/apps", "Ready", isReady)
	g.Expect(s.err).NotTo(HaveOccurred())
	return w
}

// source gives each user of chance a sequence of its own, so that the order in which they run does not matter.
func source(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(*seed, stream)) }

func (w *world) logf(format string, args ...any) {
	w.t.Helper()
	w.t.Log(time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// pause reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func list[T any](ctx context.Context, as rest.Interface, path string) ([]T, error) {
	raw, err := send(ctx, as, "GET", path, "")
	if err != nil {
		return nil, err
	}
	var list struct{ Items []T }
	err = json.Unmarshal(raw, &list)
	return list.Items, err
}

// state reads the driver's records and what the cluster has now.
func (w *world) state() (r check.Records) {
	ctx := w.t.Context()
	NewWithT(w.t).Eventually(func(g Gomega) {
		var err error
		r.Hooks, err = list[v1alpha1.Hook](ctx, w.admin, hooks)
		g.Expect(err).NotTo(HaveOccurred())
		r.Runs, err = list[v1alpha1.HookRun](ctx, w.admin, runs)
		g.Expect(err).NotTo(HaveOccurred())
		r.LocalHooks, err = list[v1alpha1.LocalHook](ctx, w.admin, ours+"/localhooks")
		g.Expect(err).NotTo(HaveOccurred())
		r.LocalRuns, err = list[v1alpha1.LocalRun](ctx, w.admin, ours+"/localruns")
		g.Expect(err).NotTo(HaveOccurred())
		r.Tenants, r.Objects = tenantNames, nil
		for kind, group := range map[string]string{
			"Widget": custom, "Gadget": custom, "App": custom, "Part": custom, "Pause": ours, "InterlockMachine": ours,
			"Namespace": "/api/v1", "Node": "/api/v1", "Pod": "/api/v1", "Secret": "/api/v1",
		} {
			objects, err := list[check.Object](ctx, w.admin, group+"/"+plural(kind))
			g.Expect(err).NotTo(HaveOccurred())
			for _, o := range objects {
				o.Kind = kind // which a list of a built-in kind leaves out
				r.Objects = append(r.Objects, o)
			}
		}
	}).WithTimeout(time.Minute).WithPolling(time.Second).Should(Succeed())
	for _, request := range w.driver.Created() {
		r.Driver.Created = append(r.Driver.Created, request.Machine)
	}
	for _, instance := range w.driver.Instances() {
		r.Driver.Instances = append(r.Driver.Instances, instance.ProviderID)
	}
	r.Driver.Deleted = w.driver.Deleted()
	return r
}

func (w *world) settle() {
	for len(check.Unsettled(w.state())) > 0 && pause(w.ctx, 2*time.Second) {
	}
}

func (w *world) records() check.Records {
	calls := w.server.calls() // first, so that each one's run is in the state
	r := w.state()
	r.Operator, r.Secret, r.Calls = "system:serviceaccount:interlock-system:interlock", w.secret, calls
	r.Bypassers = []string{"admin", "alice"}
	r.Outages, r.Cutoffs, r.Log = w.operators.outages, w.operators.cutoffs, w.operators.log()
	var err error
	r.Audit, err = w.AuditEvents()
	NewWithT(w.t).Expect(err).NotTo(HaveOccurred())
	return r
}
