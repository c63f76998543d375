package claim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/level"
)

var dataField = profile.Setting{Path: []string{"data", "mode"}, Value: "paused"}

var modeFinder = SwitchFinder{Kinds: noCategories{}, Profiles: profile.NewSet([]*profile.Profile{{Spec: v1alpha1.ProfileSpec{
	Kinds: []v1alpha1.KindPattern{{Kind: "ConfigMap"}}, Pause: fieldSwitch("data.mode", `"paused"`),
}}}, nil)}

type stage struct {
	*WithT
	ctx context.Context
	client.Client
}

func (s stage) writer() Writer { return Writer{s.Client, s.Client} }

func (s stage) create() *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": "default", "generateName": "held-"},
	}}
	s.Expect(s.Create(s.ctx, object)).To(Succeed())
	return object
}

func (s stage) current(object *unstructured.Unstructured) *unstructured.Unstructured {
	fresh, err := s.writer().reread(s.ctx, object)
	s.Expect(err).NotTo(HaveOccurred())
	return fresh
}

func (s stage) edit(object *unstructured.Unstructured, value any) {
	text := formatValue(value)
	if value == nil {
		text = "null"
	}
	patch := client.RawPatch(types.MergePatchType, []byte(`{"data":{"mode":`+text+`}}`))
	s.Expect(s.Patch(s.ctx, object.DeepCopy(), patch, client.FieldOwner("outsider"))).To(Succeed())
}

// crashing dies just before its write, or just after.
type crashing struct {
	client.Writer
	after bool
}

var errCrashed = errors.New("crashed")

func (c crashing) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if c.after {
		if err := c.Writer.Patch(ctx, object, patch, options...); err != nil {
			return err
		}
	}
	return errCrashed
}

func TestWriter(t *testing.T) {
	level.Require(t, level.Integration)
	log.SetLogger(logr.Discard())
	cluster, err := sandbox.Start(t.Context(), sandbox.Options{})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cluster.Stop)
	c, err := client.New(cluster.Config, client.Options{})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for name, test := range map[string]func(stage){
		"random orders of hold, release, outside edit and crash": randomOrders,
		"concurrent holders lose nothing":                        concurrentHolders,
		"a field that the kind lacks is refused":                 unknownField,
		"a namesake is left alone":                               namesake,
		"a hold survives a restore from a backup":                restored,
		"a switch that is applied as on meanwhile stays on":      appliedMeanwhile,
		"a refused change of switch leaves the old hold":         refusedRetake,
		"metadata alone is enough":                               metadataAlone,
	} {
		t.Run(name, func(t *testing.T) { test(stage{NewWithT(t), t.Context(), c}) })
	}
}

func randomOrders(s stage) {
	for seed := range uint64(40) {
		random, object := rand.New(rand.NewPCG(seed, 0)), s.create()
		// The model: who holds it, the last value that an outsider gave it, and whether ours is in that one's place.
		holders, theirs, ours := sets.New[string](), any(nil), false
		for step := range 20 {
			if random.IntN(3) == 0 {
				object = s.current(object) // otherwise the writer starts from a stale one
			}
			claim, taking := Claim{Holder: fmt.Sprint(random.IntN(3))}, random.IntN(2) == 0
			act := func(w Writer, object *unstructured.Unstructured) (err error) {
				if taking {
					_, _, err = w.Take(s.ctx, object, dataField, claim)
				} else {
					_, _, err = w.Release(s.ctx, object, modeFinder, claim.Same)
				}
				return err
			}
			if random.IntN(4) == 0 {
				value := []any{nil, "", "running", "paused"}[random.IntN(4)]
				if s.edit(object, value); !ours || value != "paused" { // writing the same value again leaves no trace
					theirs, ours = value, false
				}
			} else {
				if random.IntN(2) == 0 {
					s.Expect(act(Writer{crashing{s.Client, random.IntN(2) == 0}, s.Client}, object)).To(Or(Succeed(), MatchError(errCrashed)))
				}
				s.Expect(act(s.writer(), s.current(object))).To(Succeed())
				if taking {
					holders.Insert(claim.Holder)
					ours = theirs != "paused"
				} else if holders.Delete(claim.Holder).Len() == 0 {
					ours = false
				}
			}

			now, want := s.current(object), theirs
			if ours {
				want = "paused"
			}
			record, err := Read(now)
			got := sets.New[string]()
			for _, claim := range record.Claims(Any) {
				got.Insert(claim.Holder)
			}
			s.Expect(got, err).To(Equal(holders), "seed %d, step %d", seed, step)
			s.Expect(formatValue(dataField.Read(now.Object))).To(Equal(formatValue(want)), "seed %d, step %d", seed, step)
			marked := len(now.GetLabels())+len(now.GetAnnotations()) > 0
			s.Expect(marked).To(Equal(holders.Len() > 0), "seed %d, step %d", seed, step)
		}
	}
}

func concurrentHolders(s stage) {
	object := s.create()
	s.edit(object, "running")
	each := func(f func(Claim) error) {
		var group errgroup.Group
		for i := range 12 {
			group.Go(func() error { return f(Claim{Holder: fmt.Sprint(i)}) })
		}
		s.Expect(group.Wait()).To(Succeed())
	}
	each(func(c Claim) error { _, _, err := s.writer().Take(s.ctx, object, dataField, c); return err })
	sw := s.current(object)
	s.Expect(Read(sw)).To(HaveField("Switches", HaveExactElements(And(HaveField("Claims", HaveLen(12)), HaveField("Before", "running")))))
	s.Expect(managers(sw, dataField.Path)).To(Equal([]string{FieldManager}))
	each(func(c Claim) error { _, _, err := s.writer().Release(s.ctx, sw, modeFinder, c.Same); return err })
	s.Expect(dataField.Read(s.current(object).Object)).To(Equal("running"))
}

func unknownField(s stage) {
	object := s.create()
	_, _, err := s.writer().Take(s.ctx, object, field, first)
	s.Expect(err).To(MatchError(ContainSubstring(`unknown field "spec"`)))
	s.Expect(s.current(object)).To(Equal(object))
}

func refusedRetake(s stage) {
	sw, _, err := s.writer().Take(s.ctx, s.create(), dataField, first)
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(s.writer().Retake(s.ctx, sw, modeFinder, field, first)).Error().To(MatchError(ContainSubstring("unknown field")))
	s.Expect(s.current(sw)).To(Equal(sw))

	moved, _, err := s.writer().Retake(s.ctx, sw, modeFinder, annotation, first)
	s.Expect(moved.Object, err).NotTo(HaveKey("data"))
	s.Expect(annotation.On(moved.Object)).To(BeTrue())
}

func namesake(s stage) {
	object := s.create()
	s.Expect(s.Delete(s.ctx, object.DeepCopy())).To(Succeed())
	s.Expect(s.Create(s.ctx, asInBackup(object))).To(Succeed())
	_, _, err := s.writer().Take(s.ctx, object, annotation, first)
	s.Expect(err).To(MatchError(kube.ErrGone))
}

func asInBackup(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	object.SetUID("")
	object.SetResourceVersion("")
	object.SetManagedFields(nil)
	return object
}

func restored(s stage) {
	sw, _, err := s.writer().Take(s.ctx, s.create(), dataField, first)
	s.Expect(err).NotTo(HaveOccurred())
	object := asInBackup(sw)
	s.Expect(s.Delete(s.ctx, sw)).To(Succeed())
	s.Expect(s.Create(s.ctx, object)).To(Succeed())

	object, override, err := s.writer().Take(s.ctx, object, dataField, second)
	s.Expect(override, err).To(BeNil())
	object, _, err = s.writer().Release(s.ctx, object, modeFinder, Any)
	s.Expect(object.Object, err).NotTo(HaveKey("data"))
}

func metadataAlone(s stage) {
	object := s.create()
	s.edit(object, "running")
	trimmed := func() *unstructured.Unstructured {
		now := s.current(object)
		delete(now.Object, "data")
		return now
	}
	s.Expect(s.writer().Take(s.ctx, trimmed(), dataField, first)).Error().NotTo(HaveOccurred())
	stored, _, err := s.writer().Release(s.ctx, trimmed(), modeFinder, Any)
	s.Expect(dataField.Read(stored.Object), err).To(Equal("running"))
}

func appliedMeanwhile(s stage) {
	apply := func(object *unstructured.Unstructured, mode string) {
		applied := corev1apply.ConfigMap(object.GetName(), object.GetNamespace()).WithData(map[string]string{"mode": mode})
		s.Expect(s.Apply(s.ctx, applied, client.FieldOwner("git"))).To(Succeed())
	}
	for meanwhile, want := range map[bool]string{false: "running", true: "paused"} {
		object := s.create()
		apply(object, "running")
		s.Expect(s.writer().Take(s.ctx, s.current(object), dataField, first)).Error().NotTo(HaveOccurred())
		if meanwhile {
			apply(object, "paused")
		}
		stored, _, err := s.writer().Release(s.ctx, s.current(object), modeFinder, Any)
		s.Expect(dataField.Read(stored.Object), err).To(Equal(want))
		s.Expect(Labelled(stored)).To(BeFalse())
	}
}
