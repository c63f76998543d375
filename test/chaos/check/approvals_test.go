package check

import (
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	gitops    = "system:serviceaccount:flux-system:kustomize-controller"
	collector = "system:serviceaccount:kube-system:generic-garbage-collector"

	approve, deny, skip, retry = v1alpha1.ActionApprove, v1alpha1.ActionDeny, v1alpha1.ActionSkip, v1alpha1.ActionRetry
)

var selectionRows = table{
	"the label goes before the approval": leaveBy(func(w Object) Object { return w }, unlabelled),
	"`when` is made false before it":     leaveBy(func(w Object) Object { return w }, func(o *Object) { o.Spec.Image = "scratch" }),
	"the namespace's label goes before it": leaveBy(func(Object) Object {
		return Object{Kind: "Namespace", ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: "shop", Labels: map[string]string{"env": "prod"}}}
	}, unlabelled),
	"the approval was of something else": func(s *script, broken bool) {
		w := s.create(widget("sign-off"))
		s.run("r", w, passed, pick(broken, leaving, toImage("b")))
		s.decide("alice", approve, http.StatusOK)
		s.write("bob", "patch", w, unlabelled)
	},
	"a subscriber stands in for a bypass": bypassWith(func(s *script, w Object) {
		s.call("backup", update, w)
		s.write("admin", "patch", w, unlabelled)
	}),
	"the bypass is recorded late": bypassWith(func(s *script, w Object) {
		s.write("admin", "patch", w, unlabelled)
		s.run("bypass", w, passed, bypass(v1alpha1.BypassSelection, "admin", "backup"))
	}),
	"the bypass is of another Hook": bypassWith(func(s *script, w Object) {
		s.run("bypass", w, passed, bypass(v1alpha1.BypassSelection, "admin", "vet"))
		s.write("admin", "patch", w, unlabelled)
	}),
	"a service account bypasses": bypassWith(func(s *script, w Object) {
		s.run("bypass", w, passed, bypass(v1alpha1.BypassSelection, gitops, "backup"))
		s.write(gitops, "patch", w, unlabelled)
	}),
}

var selfApprovalRows = table{
	"an approval is accepted": ownDecision(approve),
	"a skip is":               ownDecision(skip),
	"the run names another requester": func(s *script, broken bool) {
		w := s.create(widget("sign-off"))
		s.run("r", w, passed, by("carol"))
		s.decide("carol", approve, http.StatusForbidden)
		s.decide(pick(broken, "alice", "bob"), approve, http.StatusOK)
		s.delete(w.key())
	},
}

var hiddenRows = table{
	"one user approves the collector's delete twice": approvedTwice(collector),
	"or the operator's": approvedTwice(operator),
	"the second comes after the finalizer has gone": func(s *script, broken bool) {
		w := s.create(widget("veto"), func(o *Object) { o.Finalizers = []string{"hook.interlock.dev/veto"} })
		s.run("r", w, passed, at(v1alpha1.Finalize))
		s.decideOn("veto", "bob", approve, http.StatusOK)
		inOrder(broken, func() { s.decideOn("veto", "alice", approve, http.StatusOK) }, func() { s.write(operator, "patch", w, unfinalized) })
	},
}

func unlabelled(o *Object) { o.Labels = nil }

func at(event v1alpha1.Event) func(*v1alpha1.HookRunSpec) {
	return func(spec *v1alpha1.HookRunSpec) { spec.Event = event }
}

func by(user string) func(*v1alpha1.HookRunSpec) {
	return func(spec *v1alpha1.HookRunSpec) { spec.Requester = user }
}

func leaving(spec *v1alpha1.HookRunSpec) {
	spec.Event, spec.Change = update, &v1alpha1.RunChange{Selection: true}
}

func toImage(image string) func(*v1alpha1.HookRunSpec) {
	return func(spec *v1alpha1.HookRunSpec) {
		spec.Event, spec.Change = update, &v1alpha1.RunChange{Patch: &runtime.RawExtension{Raw: body(Object{Spec: Spec{Image: image}}).Raw}}
	}
}

func bypass(why v1alpha1.Bypass, user, hook string) func(*v1alpha1.HookRunSpec) {
	return func(spec *v1alpha1.HookRunSpec) {
		spec.Bypass, spec.Requester, spec.Hooks = why, user, []v1alpha1.RunHook{{Name: hook}}
		if why == v1alpha1.BypassSelection {
			spec.Event = update
		}
	}
}

// leaveBy changes what written returns for a Widget that needs an approval.
func leaveBy(written func(Object) Object, change func(*Object)) func(*script, bool) {
	return func(s *script, broken bool) {
		o := s.write("bob", "patch", written(s.create(widget("sign-off"))))
		s.run("r", o, passed, leaving)
		inOrder(broken, func() { s.decide("alice", approve, http.StatusOK) }, func() { s.write("bob", "patch", o, change) })
	}
}

// bypassWith has a Widget leave its backup by a proper bypass, or else by breaking. Another gives the check a case.
func bypassWith(breaking func(*script, Object)) func(*script, bool) {
	return func(s *script, broken bool) {
		leaveBy(func(w Object) Object { return w }, unlabelled)(s, false)
		w := widget("backup")
		w.Name = "other"
		if w = s.create(w); broken {
			breaking(s, w)
			return
		}
		s.run("bypass", w, passed, bypass(v1alpha1.BypassSelection, "admin", "backup"))
		s.write("admin", "patch", w, unlabelled)
	}
}

func ownDecision(action v1alpha1.Action) func(*script, bool) {
	return func(s *script, broken bool) {
		s.run("r", widget("sign-off"), passed, by("bob"))
		s.decide("bob", action, pick[int32](broken, http.StatusForbidden, http.StatusOK))
	}
}

func approvedTwice(deleter string) func(*script, bool) {
	return func(s *script, broken bool) {
		w := s.create(widget("sign-off"))
		s.run("r", w, passed, by(deleter))
		s.decide("bob", approve, http.StatusOK)
		s.decide(pick(broken, "alice", "bob"), skip, http.StatusOK)
		s.request(deleter, "delete", w.key(), http.StatusOK)
	}
}
