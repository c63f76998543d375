package chaos

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A fault is a story that breaks something, and has mended it by its end.
type fault struct {
	name string
	tell func(*story)
}

// The faults of one lane follow each other, and those of different lanes overlap.
var lanes = [][]fault{
	{
		{"kill every operator", func(s *story) { s.operators.kill(s.seconds(2, 4), s.operators.kills...) }},
		{"kill one operator", func(s *story) { s.operators.kill(s.seconds(0, 2), oneOf(s, s.operators.kills...)) }},
		{"restart the API server", func(s *story) { s.err = s.RestartAPIServer(s.ctx) }},
		{"restart etcd", func(s *story) { s.err = s.RestartEtcd(s.ctx) }},
	},
	{
		{"delete the CRD of guarded objects", deleteGuardedCRD},
		{"delete the CRD of a Reconciler's children", func(s *story) { s.redefine("Part") }},
		{"delete the CRD of a Reconciler's parents", func(s *story) { s.redefine("App") }},
	},
	{
		{"take away the rights to the workload's kinds", revokeKinds},
		{"take away all cluster-wide rights", revokeAll},
	},
	{
		{"drop the operators' connections", func(s *story) { s.cutOff(drop) }},
		{"lose all that the operators send and receive", func(s *story) { s.cutOff(blackhole) }},
		{"cut one operator off", cutOneOff},
	},
	{
		{"servers hang", func(s *story) { s.server.misbehave(s.ctx, hang, s.seconds(2, 6)) }},
		{"servers flap", func(s *story) { s.server.misbehave(s.ctx, flap, s.seconds(2, 6)) }},
		{"servers send garbage", func(s *story) { s.server.misbehave(s.ctx, garbage, s.seconds(2, 6)) }},
	},
}

// makeFaults goes on until the time has come and each kind has happened.
func (w *world) makeFaults(until time.Time) {
	defer time.AfterFunc(time.Until(until)+patience, w.giveUp).Stop()
	var running sync.WaitGroup
	for number, lane := range lanes {
		running.Go(func() {
			stream := uint64(number+1) << 32
			for i, f := range deal(source(stream), lane) {
				s := w.story(fmt.Sprintf("fault-%d-%d", number, i), stream+uint64(i)+1)
				// The calm grows after the first round, or a long run would get little done.
				calm := s.seconds(2, 6)
				if i >= len(lane) {
					calm = min(s.seconds(4, 30), time.Until(until))
				}
				if !pause(w.ctx, calm) || i >= len(lane) && !time.Now().Before(until) {
					return
				}
				w.logf("%s", f.name)
				if f.tell(s); s.err != nil {
					w.t.Errorf("Could not %s: %v", f.name, s.err)
					w.abandoned.Store(true)
					w.giveUp()
				}
			}
		})
	}
	running.Wait()
}

func deleteGuardedCRD(s *story) {
	for _, name := range []string{s.name + "-a", s.name + "-b"} {
		s.create(gadgets, guarded("Gadget", name, "archive"))
	}
	s.redefine("Gadget")
}

func (s *story) redefine(kind string) {
	path := crds + "/" + plural(kind) + ".chaos.example.com"
	s.delete(path, s.bob)
	s.awaitGone(path)
	pause(s.ctx, s.seconds(0, 3))
	s.define(kind)
}

func (s *story) define(kind string) {
	s.createAs(s.admin, crds, fmt.Sprintf(`{metadata: {name: %s.chaos.example.com},
		spec: {group: chaos.example.com, scope: Namespaced, names: {kind: %s, plural: %[1]s}, versions: [{name: v1, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}},
		subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}}]}}`, plural(kind), kind))
}

// revokeKinds lasts until the operator has noticed. No event tells it, so a Hook is edited to have it look.
func revokeKinds(s *story) {
	s.without(func(binding string) bool { return binding == "chaos-kinds" }, func() {
		s.patch(hooks+"/notify", fmt.Sprintf(`{spec: {validFor: %dm}}`, 30+s.rand.IntN(1000)))
		s.await(hooks+"/review", "short of rights", func(o seen) bool {
			return slices.ContainsFunc(o.Status.Conditions, func(c metav1.Condition) bool { return c.Reason == "MissingRights" })
		})
		s.widget("review")
		pause(s.ctx, s.seconds(0, 3))
	})
}

func revokeAll(s *story) {
	s.without(func(string) bool { return true }, func() { pause(s.ctx, s.seconds(3, 7)) })
}

// without deletes some of the operator's ClusterRoleBindings, for some steps.
func (s *story) without(chosen func(binding string) bool, steps func()) {
	var all []rbacv1.ClusterRoleBinding
	s.until("listing the bindings", func() (err error) {
		all, err = list[rbacv1.ClusterRoleBinding](s.ctx, s.admin, bindings)
		return err
	})
	all = slices.DeleteFunc(all, func(b rbacv1.ClusterRoleBinding) bool {
		return !chosen(b.Name) || !slices.ContainsFunc(b.Subjects, func(subject rbacv1.Subject) bool { return subject.Namespace == "interlock-system" })
	})
	for _, binding := range all {
		s.delete(bindings+"/"+binding.Name, s.admin)
	}
	steps()
	for _, binding := range all {
		binding.ObjectMeta = metav1.ObjectMeta{Name: binding.Name}
		manifest, _ := json.Marshal(binding)
		s.createAs(s.admin, bindings, string(manifest))
	}
}
