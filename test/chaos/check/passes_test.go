package check

import (
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// Every Hook of a script has a validFor of one minute.
const day = 24 * time.Hour

var freshRows = table{
	"a delete uses an old backup":    usedLate("backup", remove, func(s *script, w Object) { s.delete(w.key()) }),
	"a namespace's delete does":      usedLate("backup", remove, func(s *script, _ Object) { s.delete(shop) }),
	"a finalizer goes on an old one": usedLate("cleanup", v1alpha1.Finalize, func(s *script, w Object) { s.write(operator, "patch", w, unfinalized) }),
	"a pause ends on an old one":     usedLate("review", create, func(s *script, w Object) { s.write(operator, "patch", w, switchOff) }),
	"a delete of a collection uses it, and another did not select the object": usedLate("backup", remove, func(s *script, w Object) {
		s.request("bob", "deletecollection", key{"widgets", "shop", ""}, http.StatusTooManyRequests).RequestURI = "/widgets?labelSelector=backup"
		s.miss(w)
	}),
	"an approval is old": func(s *script, broken bool) {
		w := s.create(widget("sign-off"))
		run := s.run("r", w, passed)
		s.decide("alice", approve, http.StatusOK)
		s.step(run, "sign-off", 0, metav1.ConditionTrue)
		s.deleteInDoubt(w, broken)
	},
	"the run says that its step ended later than it did": func(s *script, broken bool) {
		w := s.create(widget("backup"))
		s.pass("r", "backup", w).Status.Conditions[0].LastTransitionTime = metav1.NewTime(s.now.Add(day))
		s.deleteInDoubt(w, broken)
	},
	"it aged in a repeat that waited for a person, not for a subscriber": func(s *script, broken bool) {
		w := s.create(widget("backup"))
		s.pass("r", "backup", w)
		s.step(s.run("repeat", w, passed, carrying), pick(broken, "notify", "sign-off"), time.Hour, metav1.ConditionTrue)
		s.delete(w.key())
	},
	"it aged while a later step of its own run worked": func(s *script, broken bool) {
		w := s.create(widget("backup"))
		if run := s.pass("r", "backup", w); broken {
			s.step(run, "notify", time.Hour, metav1.ConditionTrue)
		} else {
			s.step(s.run("repeat", w, passed, carrying), "notify", time.Hour, metav1.ConditionTrue)
		}
		s.delete(w.key())
	},
	"a repeat makes an old pass new": func(s *script, broken bool) {
		w := s.create(widget("backup"))
		s.pass("r", "backup", w)
		s.wait(pick(broken, time.Second, time.Hour))
		s.step(s.run("repeat", w, passed, carrying), "notify", time.Hour, metav1.ConditionTrue)
		s.delete(w.key())
	},
	"the last step of a namespace's delete began after it had lapsed": withNamespace(func(s *script, other *v1alpha1.HookRun, broken bool) key {
		s.wait(pick(broken, time.Second, time.Hour))
		s.step(other, "backup", time.Hour, metav1.ConditionTrue)
		return shop
	}),
	"that step was an approval": withNamespace(func(s *script, other *v1alpha1.HookRun, broken bool) key {
		s.step(other, pick(broken, "backup", "sign-off"), time.Hour, metav1.ConditionTrue)
		return shop
	}),
	"the object's own delete counts from that step": withNamespace(func(s *script, other *v1alpha1.HookRun, broken bool) key {
		s.step(other, "backup", time.Hour, metav1.ConditionTrue)
		return pick(broken, shop, widget("backup").key())
	}),
}

var refusalRows = table{
	"a denied delete is accepted": afterDenial(func(s *script, w Object) { s.delete(w.key()) }),
	"its namespace's delete is":   afterDenial(func(s *script, _ Object) { s.delete(shop) }),
	"the run is collected":        afterDenial(func(s *script, _ Object) { s.request(operator, "delete", runKey("r"), http.StatusOK) }),
	"a repeat starts another run": afterDenial(func(s *script, w Object) { s.run("second", w, passed) }),
	"the retry was of another Hook": reopenedBy(func(s *script, broken bool) {
		s.decideOn(pick(broken, "sign-off", "backup"), "alice", retry, http.StatusOK)
	}),
	"the skip had been turned away": reopenedBy(func(s *script, broken bool) {
		s.decide("bob", skip, pick[int32](broken, http.StatusOK, http.StatusForbidden))
	}),
	"it was denied again afterwards": reopenedBy(func(s *script, broken bool) {
		s.decide("alice", retry, http.StatusOK)
		s.decide("alice", pick(broken, approve, deny), http.StatusOK)
	}),
	"a denied change is accepted after another": func(s *script, broken bool) {
		w := s.create(widget("veto"))
		s.run("r", w, refused, toImage("bad"))
		s.decideOn("veto", "alice", deny, http.StatusOK)
		s.run("second", w, passed, toImage("b"))
		s.write("bob", "patch", w, imageB)
		w.Spec.Image = "bad"
		s.request("bob", "patch", w.key(), pick[int32](broken, http.StatusForbidden, http.StatusOK)).RequestObject = body(w)
	},
	"a subscriber's refusal is forgotten": func(s *script, broken bool) {
		w := s.create(widget("backup"))
		s.step(s.run("r", w, refused), "backup", 0, metav1.ConditionFalse)
		s.request("bob", "delete", w.key(), http.StatusForbidden)
		s.wait(pick(broken, time.Minute, time.Second))
		s.delete(w.key())
	},
}

func carrying(spec *v1alpha1.HookRunSpec) {
	spec.Hooks = []v1alpha1.RunHook{{Name: "backup", CarriedOver: &v1alpha1.CarriedPass{Run: "r"}}}
}

// usedLate has a Hook pass, and an hour later pass again, unless broken.
func usedLate(hook string, event v1alpha1.Event, use func(*script, Object)) func(*script, bool) {
	return func(s *script, broken bool) {
		w := s.create(widget(hook), finalized, switchOn)
		s.pass("r", hook, w, at(event))
		s.request("bob", "deletecollection", key{"widgets", "shop", ""}, http.StatusOK).RequestURI = "/widgets?labelSelector=other"
		if s.wait(time.Hour); !broken {
			s.pass("second", hook, w, at(event))
		}
		use(s, w)
	}
}

// deleteInDoubt has a delete time out, or if broken fail at its webhook, and another succeed an hour later.
func (s *script) deleteInDoubt(o Object, broken bool) {
	s.request("bob", "delete", o.key(), http.StatusInternalServerError).ResponseStatus.Message = pick(broken, "etcd timed out", "failed calling webhook")
	s.wait(time.Hour)
	s.delete(o.key())
}

// withNamespace has a backup pass in a namespace's delete, and then another object's run go on. That says what to delete.
func withNamespace(goOn func(s *script, other *v1alpha1.HookRun, broken bool) key) func(*script, bool) {
	together := func(spec *v1alpha1.HookRunSpec) {
		spec.DeletedWith = &v1alpha1.ObjectReference{Kind: "Namespace", Name: "shop"}
	}
	return func(s *script, broken bool) {
		s.pass("r", "backup", s.create(widget("backup")), together)
		s.delete(goOn(s, s.run("other", object("Widget", "other"), passed, together), broken))
	}
}

// denied returns a Widget whose delete was denied, and then repeated in vain.
func (s *script) denied() Object {
	w := s.create(widget("sign-off"))
	s.run("r", w, refused)
	s.decide("alice", deny, http.StatusOK)
	s.request("bob", "delete", w.key(), http.StatusForbidden)
	return w
}

// afterDenial does something once a denial has lapsed, or if broken while it stands.
func afterDenial(do func(*script, Object)) func(*script, bool) {
	return func(s *script, broken bool) {
		w := s.denied()
		s.wait(pick(broken, time.Minute, time.Second))
		do(s, w)
	}
}

func reopenedBy(decide func(s *script, broken bool)) func(*script, bool) {
	return func(s *script, broken bool) {
		w := s.denied()
		decide(s, broken)
		s.delete(w.key())
	}
}
