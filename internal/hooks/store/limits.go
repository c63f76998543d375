package store

import (
	"cmp"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// The limits for all namespaces together bound the operator's memory. They apply only to a namespace that has more than
// its reserve, so that busy ones cannot stop the others. Cluster-scoped objects count as one namespace.
const (
	maxRunning            = 10_000
	MaxRunningInNamespace = 2_000
	maxRunningLocal       = 200
	reservedRunning       = 20
	// What is in force is never collected, so it is bounded where it starts.
	maxStoredInNamespace = 25_000

	// Runs are outside any quota, so those with a large change have a budget of bytes, finished or not.
	maxBulk            = 512 << 20
	maxBulkInNamespace = 64 << 20
	reservedBulk       = 2 << 20
)

// load is what some runs take up.
type load struct{ stored, running, bulk int64 }

// usage is what the runs take up, in all and in each namespace.
type usage struct {
	total       load
	inNamespace map[string]load
}

func (u *usage) count(run *v1alpha1.HookRun, sign int64) {
	if run == nil {
		return
	}
	add := func(to load) load {
		to.stored += sign
		to.bulk += sign * hookrun.BulkOf(&run.Spec)
		if hookrun.Running(run) {
			to.running += sign
		}
		return to
	}
	if u.inNamespace == nil {
		u.inNamespace = map[string]load{}
	}
	namespace := hookrun.ShareOf(&run.Spec)
	u.total, u.inNamespace[namespace] = add(u.total), add(u.inNamespace[namespace])
	if u.inNamespace[namespace] == (load{}) {
		delete(u.inNamespace, namespace)
	}
}

// room fails if the run of spec may not start now.
func (u *usage) room(spec *v1alpha1.HookRunSpec) error {
	namespace, bulk := hookrun.NamespaceOf(spec), hookrun.BulkOf(spec)
	switch own := u.inNamespace[hookrun.ShareOf(spec)]; {
	case spec.HookNamespace != "" && own.running >= maxRunningLocal:
		return hookrun.Limitf("%d runs of LocalHooks are open in this namespace, which is the limit; see `interlock runs -n %s`", maxRunningLocal, namespace)
	case own.running >= MaxRunningInNamespace:
		return hookrun.Limitf("%d runs are open in this namespace, which is the limit; see `interlock runs -n %s`", MaxRunningInNamespace, cmp.Or(namespace, "default"))
	case own.running >= reservedRunning && u.total.running >= maxRunning:
		return hookrun.Limitf("%d runs are open, which is the limit; see `interlock runs -A`", maxRunning)
	case own.stored >= maxStoredInNamespace:
		return hookrun.Limitf("this namespace has %d runs, which is the limit, until some have lapsed", maxStoredInNamespace)
	case bulk > 0 && (own.bulk+bulk > maxBulkInNamespace || own.bulk+bulk > reservedBulk && u.total.bulk+bulk > maxBulk):
		return hookrun.Limitf("the runs of large changes fill their %d MiB in this namespace, or their %d MiB in all, until some have lapsed", maxBulkInNamespace>>20, maxBulk>>20)
	}
	return nil
}

// roomForBytes is how much the run of spec may grow.
func (u *usage) roomForBytes(spec *v1alpha1.HookRunSpec) int64 {
	own := u.inNamespace[hookrun.ShareOf(spec)].bulk
	return max(0, min(maxBulkInNamespace-own, max(reservedBulk-own, maxBulk-u.total.bulk)))
}
