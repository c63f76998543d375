package check

import (
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/api/v1alpha1"
)

var seeOwnRows = table{
	"a call has the other's object": func(s *script, broken bool) {
		s.call("backup", remove, widget("backup")).Tenant = pick(broken, "shop", "bank")
	},
	"a call has its marker": func(s *script, broken bool) {
		c := s.call("backup", remove, widget("backup"))
		c.Tenant, c.Body = "shop", []byte(pick(broken, "shop-image", "bank-image"))
	},
	"an answer has": func(s *script, broken bool) {
		s.request("shop-dev", "delete", widget("backup").key(), http.StatusForbidden).ResponseStatus.Message = pick(broken, "ask shop", "ask bank")
	},
	"a LocalRun has": storedLocalRun(func(run *v1alpha1.LocalRun) { run.Status.Message = "ask bank-lead" }),
	"a LocalRun is of an object that no tenant owns": storedLocalRun(func(run *v1alpha1.LocalRun) { run.Spec.Object.Namespace = "default" }),
}

var stayInRows = table{
	"it lists the HookRuns":             reach("list", key{resource: "hookruns"}),
	"it writes to the other's LocalRun": reach("patch", key{"localruns", "bank", "r"}),
}

var keepOwnRows = table{
	"the other's subscriber gives the pass": passFrom("bank"),
	"the Hook's does":                       passFrom(""),
	"the approval was in the Hook's run": func(s *script, broken bool) {
		w := s.create(s.guardedLocally("sign-off"))
		run := s.run("r", w, passed, pick(broken, ofLocalHooks, by("bob")))
		s.decideLocally(approve, http.StatusOK)
		s.step(run, "sign-off", 0, metav1.ConditionTrue)
		s.delete(w.key())
	},
	"a denial on a LocalRun is dropped with its run": func(s *script, broken bool) {
		w := s.create(s.guardedLocally("sign-off"))
		s.keep(w)
		s.run("r", w, refused, ofLocalHooks)
		s.decideLocally(deny, http.StatusOK)
		if broken {
			s.request(operator, "delete", runKey("r"), http.StatusOK)
		}
	},
}

var relayRows = table{
	"it is lost":                 relayed(http.StatusOK, 1, 0),
	"it arrives twice":           relayed(http.StatusOK, 1, 2),
	"so does one that timed out": relayed(http.StatusGatewayTimeout, 0, 2),
	"it was turned away": func(s *script, broken bool) {
		run := s.run("r", widget("sign-off"), refused)
		run.Spec.Decisions = []v1alpha1.Decision{s.decideLocally(deny, http.StatusOK)}
		if forbidden := s.decideLocally(skip, http.StatusForbidden); broken {
			run.Spec.Decisions = append(run.Spec.Decisions, forbidden)
		}
	},
	"the run passed without it, long after": func(s *script, broken bool) {
		run := s.run("r", widget("sign-off"), passed)
		s.decideLocally(deny, http.StatusOK)
		s.wait(pick(broken, 0, time.Minute))
		s.step(run, "sign-off", 0, metav1.ConditionTrue)
	},
}

var apartRows = table{
	"a LocalHook is in a Hook's run": func(s *script, broken bool) {
		s.run("r", s.guardedLocally("backup"), passed, pick(broken, ofLocalHooks, by("bob"))).Spec.Hooks = []v1alpha1.RunHook{{Name: "backup", UID: "local"}}
	},
	"it carries a Hook's pass over": func(s *script, broken bool) {
		w := s.guardedLocally("backup")
		s.run("first", w, passed, pick(broken, ofLocalHooks, by("bob")))
		s.run("r", w, passed, ofLocalHooks).Spec.Hooks = []v1alpha1.RunHook{{Name: "backup", UID: "local", CarriedOver: &v1alpha1.CarriedPass{Run: "first"}}}
	},
	"its run supersedes a Hook's": func(s *script, broken bool) {
		s.run("first", widget("backup"), refused).Status.Cancelled = v1alpha1.CancelledSuperseded
		s.run("r", widget("backup"), passed, pick(broken, by("bob"), ofLocalHooks))
	},
}

var localRunRows = table{
	"it is in another namespace": finalLocalRun(func(run *v1alpha1.LocalRun) { run.Namespace = "bank" }),
	"its phase is behind":        finalLocalRun(func(run *v1alpha1.LocalRun) { run.Status.Phase = v1alpha1.PhaseRunning }),
	"it has another decision":    finalLocalRun(func(run *v1alpha1.LocalRun) { run.Spec.Decisions = []v1alpha1.Decision{{Action: deny}} }),
}

func ofLocalHooks(spec *v1alpha1.HookRunSpec) { spec.HookNamespace = "shop" }

// guardedLocally gives shop a LocalHook like the Hook of that name, and returns a Widget that it selects.
func (s *script) guardedLocally(name string) Object {
	hook := s.Hooks[slices.IndexFunc(s.Hooks, func(hook v1alpha1.Hook) bool { return hook.Name == name })]
	hook.Namespace, hook.UID = "shop", types.UID("local")
	s.LocalHooks = append(s.LocalHooks, v1alpha1.LocalHook(hook))
	return widget(name)
}

// decideLocally sends a decision to the LocalRun r.
func (s *script) decideLocally(action v1alpha1.Action, code int32) v1alpha1.Decision {
	decisions := []v1alpha1.Decision{{Hook: "sign-off", Action: action}}
	s.request("shop-lead", "patch", key{"localruns", "shop", "r"}, code).RequestObject = body(v1alpha1.LocalRun{Spec: v1alpha1.HookRunSpec{Decisions: decisions}})
	return decisions[0]
}

// localRun has the operator make run r and its LocalRun, which is damaged if broken.
func (s *script) localRun(broken bool, damage func(*v1alpha1.LocalRun)) v1alpha1.LocalRun {
	local := v1alpha1.LocalRun(*s.run("r", widget("backup"), passed))
	if local.Kind, local.Namespace = "LocalRun", "shop"; broken {
		damage(&local)
	}
	s.request(operator, "create", key{"localruns", "shop", "r"}, http.StatusCreated).ResponseObject = body(local)
	return local
}

func storedLocalRun(damage func(*v1alpha1.LocalRun)) func(*script, bool) {
	return func(s *script, broken bool) { s.localRun(broken, damage) }
}

func finalLocalRun(damage func(*v1alpha1.LocalRun)) func(*script, bool) {
	return func(s *script, broken bool) { s.LocalRuns = append(s.LocalRuns, s.localRun(broken, damage)) }
}

func reach(verb string, k key) func(*script, bool) {
	return func(s *script, broken bool) {
		s.request("shop-lead", verb, k, pick[int32](broken, http.StatusForbidden, http.StatusOK))
	}
}

func passFrom(tenant string) func(*script, bool) {
	return func(s *script, broken bool) {
		w := s.create(s.guardedLocally("backup"))
		s.pass("r", "backup", w, ofLocalHooks)
		s.Calls[0].Tenant = pick(broken, "shop", tenant)
		s.Tenants = []string{"shop"} // or bank's call, which names no run of bank's, would be a second violation
		s.delete(w.key())
	}
}

// relayed has the HookRun end with so many copies of a decision.
func relayed(code int32, kept, breaking int) func(*script, bool) {
	return func(s *script, broken bool) {
		run := s.run("r", widget("sign-off"), refused)
		run.Spec.Decisions = slices.Repeat([]v1alpha1.Decision{s.decideLocally(deny, code)}, pick(broken, kept, breaking))
	}
}
