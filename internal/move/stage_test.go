package move

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/level"
)

// The kinds of the tests' graphs. A paused Fleet waits with its teardown, and a paused Ship does not.
const (
	fleet       = "example.com/v1 Fleet"
	ship        = "example.com/v1 Ship"
	capiCluster = "cluster.x-k8s.io/v1beta2 Cluster"
	configMap   = "v1 ConfigMap"
	secret      = "v1 Secret"

	shipPaused = "example.com/paused"
)

// The tests share two clusters that run the garbage collector, and have nothing of Interlock's.
var (
	origin, home cluster
	profiles     *profile.Set
	namespaces   atomic.Int32

	startClusters = sync.OnceValue(func() error {
		rules, err := profile.ReadPath("testdata/profiles.yaml", nil)
		profiles = profile.NewSet(rules, nil)
		started := make(chan error)
		go func() { started <- origin.start() }()
		return errors.Join(err, home.start(), <-started)
	})
)

func TestMain(m *testing.M) {
	// One move at a time leaves a core idle between its steps.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	log.SetLogger(logr.Discard())
	m.Run()
	for _, c := range []*cluster{&origin, &home} {
		if c.Cluster != nil {
			c.Stop()
		}
	}
}

type cluster struct {
	*sandbox.Cluster
	client client.WithWatch
	kinds  *kube.Kinds
}

func (c *cluster) start() (err error) {
	if c.Cluster, err = sandbox.Start(context.Background(), sandbox.Options{Controllers: true, CRDs: "testdata/crds.yaml"}); err != nil {
		return err
	}
	scheme, err := kube.NewScheme()
	if err != nil {
		return err
	}
	if c.client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme, FieldOwner: "test"}); err != nil {
		return err
	}
	side, err := c.side(c.Config, &wire{})
	if err == nil {
		c.kinds = side.Objects.Kinds
	}
	return err
}

// side is new but for what it knows of the cluster's kinds.
func (c *cluster) side(config *rest.Config, w *wire) (s Side, err error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return w.to(c, next) })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return s, err
	}
	if s.Objects, err = kube.NewClient(config, httpClient); err != nil {
		return s, err
	}
	if s.Host = config.Host; c.kinds != nil {
		s.Objects.Kinds = c.kinds
	}
	s.Client, err = client.New(config, client.Options{HTTPClient: httpClient, Scheme: c.client.Scheme(), Mapper: c.client.RESTMapper()})
	return s, err
}

// stage is a namespace, which at first only the source has.
type stage struct {
	*WithT
	t        *testing.T
	ns       string
	roots    []kube.ID
	from, to place
}

// place is the stage's namespace in one cluster, as its administrator sees it.
type place struct {
	*cluster
	*stage
}

func newStage(t *testing.T) *stage {
	t.Helper()
	level.Require(t, level.E2E)
	s := &stage{WithT: NewWithT(t), t: t, ns: fmt.Sprint("ns", namespaces.Add(1))}
	s.SetDefaultEventuallyTimeout(level.Timeout)
	s.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	s.Expect(startClusters()).To(Succeed())
	s.from, s.to = place{&origin, s}, place{&home, s}
	s.from.makeNamespace()
	return s
}

func (p place) makeNamespace() { p.make("v1 Namespace", p.ns, "metadata: {labels: {team: navy}}") }

// make applies an object, and then its status.
func (p place) make(kind, name, fields string, owners ...object) object {
	p.t.Helper()
	o := p.named(kind, name, fields)
	for _, owner := range owners {
		refs, _, _ := unstructured.NestedSlice(o.Object, "metadata", "ownerReferences")
		ref := map[string]any{"apiVersion": owner.GetAPIVersion(), "kind": owner.GetKind(), "name": owner.GetName(), "uid": string(owner.GetUID())}
		if len(refs) == 0 {
			ref["blockOwnerDeletion"] = true
		}
		p.Expect(unstructured.SetNestedSlice(o.Object, append(refs, ref), "metadata", "ownerReferences")).To(Succeed())
	}
	status := o.Object["status"]
	delete(o.Object, "status")
	p.Expect(p.client.Apply(p.t.Context(), client.ApplyConfigurationFromUnstructured(o))).To(Succeed())
	if status != nil {
		o.Object["status"] = status
		p.Expect(p.client.Status().Update(p.t.Context(), o, client.FieldOwner("controller"))).To(Succeed())
	}
	return o
}

func (s *stage) named(kind, name, fields string) object {
	o := parse(kind, fields)
	o.SetName(name)
	o.SetNamespace(s.ns)
	return o
}

// get returns nil if there is no such object.
func (p place) get(kind, name string) object {
	p.t.Helper()
	o := p.named(kind, name, "")
	if err := p.client.Get(p.t.Context(), client.ObjectKeyFromObject(o), o); err != nil {
		p.Expect(client.IgnoreNotFound(err)).To(Succeed())
		return nil
	}
	return o
}

func (p place) list(kind string) []unstructured.Unstructured {
	p.t.Helper()
	list := &unstructured.UnstructuredList{Object: parse(kind+"List", "").Object}
	p.Expect(p.client.List(p.t.Context(), list, client.InNamespace(p.ns))).To(Succeed())
	return list.Items
}

// patch may be called from a wire, and so does not stop the test.
func (p place) patch(kind, name, merge string) {
	patch, err := yaml.YAMLToJSON([]byte("{" + merge + "}"))
	o, raw := p.named(kind, name, ""), client.RawPatch(types.MergePatchType, patch)
	if strings.HasPrefix(merge, "status:") {
		err = errors.Join(err, p.client.Status().Patch(p.t.Context(), o, raw))
	} else {
		err = errors.Join(err, p.client.Patch(p.t.Context(), o, raw))
	}
	if err != nil {
		p.t.Errorf("patching %s %s: %v", kind, name, err)
	}
}

func (s *stage) root(o object) object {
	s.roots = append(s.roots, kube.IDOf(o))
	return o
}

// mover is a new process. Its lease is so long that no renewal counts among its writes.
func (s *stage) mover(w *wire) *Mover {
	s.t.Helper()
	m := &Mover{Profiles: profiles, Roots: s.roots, User: "admin", Timeout: 2 * time.Minute, Lease: time.Hour, Progress: func(string) {}}
	var errs [2]error
	m.Source, errs[0] = origin.side(origin.Config, w)
	m.Target, errs[1] = home.side(home.Config, w)
	s.Expect(errors.Join(errs[:]...)).To(Succeed())
	return m
}

func (s *stage) move(m *Mover) error {
	p, err := m.Plan(s.t.Context())
	if err != nil {
		return err
	}
	return m.Run(s.t.Context(), p)
}

func (s *stage) rollBack(m *Mover) error {
	p, err := m.PlanRollback(s.t.Context())
	if err != nil {
		return err
	}
	return m.Rollback(s.t.Context(), p)
}

// expire spares the next process the wait for a dead one's lease, and returns the phase in which that has stopped.
func (s *stage) expire() Phase {
	s.t.Helper()
	j, err := s.mover(&wire{}).openJournal(s.t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	if j.stored.Data[holderKey] != "" {
		s.from.patch(configMap, j.key.Name, "data: {runner: null}")
	}
	return j.Phase
}

// field returns nil if o has none at the dotted path.
func field(o object, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
	return value
}
