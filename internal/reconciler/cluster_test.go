package reconciler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/pkg/engine"
	"interlock.dev/interlock/test/level"
)

var (
	// plane runs no controllers, so that only the API server changes a child.
	plane      *sandbox.Cluster
	namespaces atomic.Int32

	connect = sync.OnceValues(func() (c client.Client, err error) {
		if plane, err = sandbox.Start(context.Background(), sandbox.Options{CRDs: "testdata/crds.yaml"}); err != nil {
			return nil, err
		}
		config := rest.CopyConfig(plane.Config)
		config.QPS = -1
		return client.New(config, client.Options{})
	})
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	m.Run()
	if plane != nil {
		plane.Stop()
	}
}

// space is a namespace with one parent. Its children are written in manifests as sync would give them.
type space struct {
	*WithT
	t      *testing.T
	client client.Client
	parent object
	update v1alpha1.ChildUpdate
}

func newSpace(t *testing.T) *space {
	level.Require(t, level.Integration)
	c, err := connect()
	s := &space{WithT: NewWithT(t), t: t, client: c, parent: requestIn(t, fmt.Sprint("space-", namespaces.Add(1))).parent}
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(c.Create(t.Context(), s.parse("{apiVersion: v1, kind: Namespace, metadata: {name: "+s.parent.GetNamespace()+"}}"))).To(Succeed())
	return s
}

func (s *space) parse(manifest string) object {
	s.t.Helper()
	return &unstructured.Unstructured{Object: decoded(s.t, strings.ReplaceAll(manifest, "\n", " "))}
}

// childSet has no record of earlier responses, as after a restart.
func (s *space) childSet(manifest string) (*childSet, object) {
	child := s.parse(manifest)
	f := &childSet{
		syncRequest: syncRequest{parent: s.parent, kinds: []childKind{{GroupVersionKind: child.GroupVersionKind(), update: s.update}}},
		env:         &engine.Env{Client: s.client, APIReader: s.client}, applied: map[kube.ID]applied{},
	}
	s.Expect(f.adopt(child)).To(Succeed())
	return f, child
}

func (s *space) child(manifest string) object {
	_, child := s.childSet(manifest)
	return child
}

// stored returns nil for a child that does not exist.
func (s *space) stored(manifest string) object {
	f, child := s.childSet(manifest)
	stored, err := f.get(s.t.Context(), s.client, kube.IDOf(child))
	s.Expect(err).NotTo(HaveOccurred())
	return stored
}

// sync applies a response with that one child, and once more if the child had to go first.
func (s *space) sync(manifest string) error {
	for range 2 {
		f, child := s.childSet(manifest)
		if stored := s.stored(manifest); stored != nil {
			stored.SetManagedFields(nil)
			f.observed = []object{stored}
		}
		if err := f.converge(s.t.Context(), syncResponse{children: []object{child}}); err != nil || len(f.observed) > 0 {
			return err
		}
	}
	return errors.New("the child was not made")
}

func (s *space) converged(manifest string) object {
	s.t.Helper()
	s.Expect(s.sync(manifest)).To(Succeed(), manifest)
	return s.stored(manifest)
}

// edit sends a strategic merge patch, or to a custom resource a merge patch.
func (s *space) edit(child object, manager, patch string) {
	s.t.Helper()
	kind := types.StrategicMergePatchType
	if child.GetKind() == "Feed" {
		kind = types.MergePatchType
	}
	s.Expect(s.client.Patch(s.t.Context(), child, client.RawPatch(kind, asJSON(s.t, patch)), client.FieldOwner(manager))).To(Succeed())
}

func (s *space) apply(manifest, manager string) error {
	return s.client.Apply(s.t.Context(), client.ApplyConfigurationFromUnstructured(s.child(manifest)), client.FieldOwner(manager), client.ForceOwnership)
}

func at(o object, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
	return value
}
