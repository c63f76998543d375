package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
)

// namespaceOf is where a run's LocalRun belongs.
func namespaceOf(spec v1alpha1.HookRunSpec) string {
	return cmp.Or(spec.HookNamespace, spec.Object.Namespace)
}

// hooksOf returns a namespace's LocalHooks, or with no namespace the Hooks.
func (r Records) hooksOf(namespace string) (hooks []v1alpha1.Hook) {
	if namespace == "" {
		return r.Hooks
	}
	for _, hook := range r.LocalHooks {
		if hook.Namespace == namespace {
			hooks = append(hooks, v1alpha1.Hook(hook))
		}
	}
	return hooks
}

// only leaves the runs and calls of a namespace's LocalHooks, or with no namespace those of the Hooks. A check of
// the result cannot take another's pass, under the same name, for the one that was needed.
func (h *history) only(namespace string) *history {
	part := *h
	part.whole, part.Hooks = h, h.hooksOf(namespace)
	part.Calls = slices.DeleteFunc(slices.Clone(h.Calls), func(c Call) bool { return c.Tenant != namespace })
	part.lives = slices.DeleteFunc(slices.Clone(h.lives), func(l *life) bool { return namespace != "" && l.namespace != namespace })
	part.runs, part.runsByKey = map[string][]runVersion{}, map[key][]string{}
	for _, name := range slices.Sorted(maps.Keys(h.runs)) {
		for _, run := range h.runs[name] {
			if run.Spec.HookNamespace == namespace {
				part.addRun(run)
			}
		}
	}
	return &part
}

// tenantRuns yields the versions of each run of a tenant's objects, whether it is of Hooks or of LocalHooks.
func (h *history) tenantRuns(yield func(string, []runVersion) bool) {
	for _, name := range slices.Sorted(maps.Keys(h.whole.runs)) {
		if versions := h.whole.runs[name]; slices.Contains(h.Tenants, namespaceOf(versions[0].Spec)) && !yield(name, versions) {
			return
		}
	}
}

// tenantsSeeOwn looks at all that was ever stored in a tenant's namespace, since the log has no bodies of reads.
func tenantsSeeOwn(h *history, result *Result) {
	for _, tenant := range h.Tenants {
		leaks := func(text string) bool {
			return slices.ContainsFunc(h.Tenants, func(other string) bool { return other != tenant && strings.Contains(text, other) })
		}
		for _, c := range h.whole.Calls {
			if c.Tenant == tenant {
				result.expect(c.Object.Namespace == tenant && !leaks(string(c.Body)), "the subscriber of %s was told of another namespace in run %s", tenant, c.Run)
			}
		}
		for _, r := range h.requests {
			if r.ObjectRef.Namespace != tenant {
				continue
			}
			if strings.HasPrefix(r.User.Username, tenant) && !r.succeeded() {
				result.expect(!leaks(r.ResponseStatus.Message), "the answer to the %s tells of another tenant: %s", r, r.ResponseStatus.Message)
			}
			if r.succeeded() && r.ResponseObject != nil {
				run := decode[v1alpha1.LocalRun](r.ResponseObject)
				foreign := run.Kind == "LocalRun" && run.Spec.Object.Namespace != tenant
				result.expect(!foreign && !leaks(string(r.ResponseObject.Raw)), "the %s stored something of another namespace", r)
			}
		}
	}
}

// tenantsStayIn counts as its cases the tenants' attempts outside their namespaces.
func tenantsStayIn(h *history, result *Result) {
	for _, tenant := range h.Tenants {
		for _, r := range h.requests {
			if strings.HasPrefix(r.User.Username, tenant) && r.ObjectRef.Namespace != tenant {
				result.expect(!r.succeeded(), "the %s was accepted", r)
			}
		}
	}
}

// tenantsKeepOwn holds each tenant's LocalHooks to what Hooks guarantee, by that tenant's runs and calls alone.
func tenantsKeepOwn(h *history, result *Result) {
	for _, tenant := range h.Tenants {
		own := h.whole.only(tenant)
		for _, check := range []func(*history, *Result){requestsWait, noSelfApproval, passesFresh, refusalsStand, oneRun} {
			check(own, result)
		}
	}
}

// decisionsRelayed relies on each decision on a LocalRun having a reason of its own.
func decisionsRelayed(h *history, result *Result) {
	for name, versions := range h.tenantRuns {
		copies, closed := map[v1alpha1.Decision]int{}, never
		for _, run := range versions {
			inVersion := map[v1alpha1.Decision]int{}
			for _, d := range run.Spec.Decisions {
				inVersion[d]++
				copies[d] = max(copies[d], inVersion[d])
			}
			if run.Status.Phase == v1alpha1.PhasePassed || run.Status.Cancelled != "" {
				closed = earlier(closed, run.stored)
			}
		}
		for _, d := range h.whole.decisionsOn(name) {
			// The operator may have been closing the run just then.
			due := d.succeeded() && d.ended().Add(inFlight).Before(closed)
			if n := copies[d.Decision]; d.mayBeStored() {
				result.expect(n == 1 || n == 0 && !due, "the decision in the %s is in its HookRun %d times", d.request, n)
				delete(copies, d.Decision)
			}
		}
		for d := range copies {
			result.expect(false, "run %s has a decision that was never accepted: %+v", name, d)
		}
	}
}

func runsApart(h *history, result *Result) {
	for name, versions := range h.tenantRuns {
		run := versions[len(versions)-1]
		ofSameHooks := func(other string) bool {
			others := h.whole.runs[other]
			return other != name && len(others) > 0 && others[0].Spec.HookNamespace == run.Spec.HookNamespace
		}
		for _, hook := range run.Spec.Hooks {
			own := slices.ContainsFunc(h.whole.hooksOf(run.Spec.HookNamespace), func(own v1alpha1.Hook) bool { return own.UID == hook.UID })
			result.expect(own && (hook.CarriedOver == nil || ofSameHooks(hook.CarriedOver.Run)), "run %s has another's hook %s, or its pass", name, hook.Name)
		}
		if run.Status.Cancelled == v1alpha1.CancelledSuperseded {
			result.expect(slices.ContainsFunc(h.whole.runsByKey[subjectOf(run).key], ofSameHooks), "run %s was superseded, and its hooks have no other run of the object", name)
		}
	}
}

func localRunsMatch(h *history, result *Result) {
	for _, run := range h.Runs {
		if namespace := namespaceOf(run.Spec); slices.Contains(h.Tenants, namespace) {
			result.expect(slices.ContainsFunc(h.LocalRuns, func(local v1alpha1.LocalRun) bool {
				return local.Namespace == namespace && local.Name == run.Name && local.Status.Phase == run.Status.Phase && slices.Equal(local.Spec.Decisions, run.Spec.Decisions)
			}), "run %s has no LocalRun in %s with its phase and decisions", run.Name, namespace)
		}
	}
}
