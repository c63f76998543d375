package check

import (
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

func annotated(o *Object) { o.Annotations = map[string]string{pointAnnotation: "{}"} }

var pointRows = table{
	"the annotation goes too soon": func(s *script, broken bool) {
		w := s.create(widget("flush"), annotated)
		inOrder(broken, func() { s.call("flush", point, w) }, func() { s.write(operator, "patch", w, unheld) })
	},
	"the subscriber saw the object before it was at the point": func(s *script, broken bool) {
		w := s.create(widget("flush"), annotated)
		atPoint := s.write("bob", "patch", w, imageB)
		s.call("flush", point, pick(broken, atPoint, w))
		s.write(operator, "patch", atPoint, unheld)
	},
}

var jobRows = table{
	"a delete comes too soon": func(s *script, broken bool) {
		w := s.create(widget("export"))
		inOrder(broken, func() { s.call("export", remove, w) }, func() { s.delete(w.key()) })
	},
	"the Pod failed": func(s *script, broken bool) {
		w := s.create(widget("export"))
		s.call("export", remove, w).Finished = pick(broken, s.now, time.Time{})
		s.delete(w.key())
	},
}

// job has the operator create one for run r.
func (s *script) job(name string, changes ...func(*Object)) {
	job := object("Job", name)
	job.OwnerReferences = []metav1.OwnerReference{{Kind: "HookRun", Name: "r", Controller: new(true)}}
	s.write(operator, "create", job, changes...)
}

var jobsOnceRows = table{
	"a second Job comes with no retry": func(s *script, broken bool) {
		s.job("first")
		s.decideOn("export", "alice", v1alpha1.ActionRetry, pick[int32](broken, http.StatusOK, http.StatusConflict))
		s.job("second")
	},
	"a Job is created again under its name": func(s *script, broken bool) {
		s.job("first")
		s.job("first", pick(broken, imageB, anew))
	},
}

// waive grants a Waiver of Hook freeze to bob, for a minute.
func (s *script) waive(changes ...func(*v1alpha1.Waiver)) key {
	w := v1alpha1.Waiver{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "incident"},
		Spec:       v1alpha1.WaiverSpec{Hook: "freeze", To: "bob", Duration: metav1.Duration{Duration: time.Minute}},
	}
	for _, change := range changes {
		change(&w)
	}
	k := keyOf("Waiver", w.Namespace, w.Name)
	s.request("admin", "create", k, http.StatusCreated).RequestObject = body(w)
	return k
}

func waivedAmiss(change func(*v1alpha1.Waiver)) func(*script, bool) {
	return func(s *script, broken bool) {
		s.waive(pick(broken, func(*v1alpha1.Waiver) {}, change))
		s.delete(s.create(widget("freeze")).key())
	}
}

var windowRows = table{
	"a delete comes before the opening": func(s *script, broken bool) {
		w := s.create(widget("freeze"))
		inOrder(broken, func() { s.wait(day) }, func() { s.delete(w.key()) })
	},
	"a delete comes before the Waiver": func(s *script, broken bool) {
		w := s.create(widget("freeze"))
		inOrder(broken, func() { s.waive() }, func() { s.delete(w.key()) })
	},
	"the Waiver is for another user":      waivedAmiss(func(w *v1alpha1.Waiver) { w.Spec.To = "alice" }),
	"the Waiver is for another Hook":      waivedAmiss(func(w *v1alpha1.Waiver) { w.Spec.Hook = "backup" }),
	"the Waiver is for another namespace": waivedAmiss(func(w *v1alpha1.Waiver) { w.Namespace = "bank" }),
}

func deleteAfterWaiver(end func(s *script, waiver key)) func(*script, bool) {
	return func(s *script, broken bool) {
		w := s.create(widget("freeze"))
		end(s, s.waive())
		s.request("bob", "delete", w.key(), pick[int32](broken, http.StatusForbidden, http.StatusOK))
	}
}

var waiverRows = table{
	"it has expired": deleteAfterWaiver(func(s *script, _ key) { s.wait(time.Minute) }),
	"it was deleted": deleteAfterWaiver((*script).delete),
}

// member is an object of release web.
func member() Object {
	o := widget("rollout")
	o.Namespace, o.Labels["release"] = "releases", "web"
	return o
}

// showRelease is a call in which the subscriber is shown one step for the member, and finishes.
func (s *script) showRelease(name string, action v1alpha1.ObjectAction, image string) {
	release := object("Release", name)
	release.Namespace = "releases"
	s.call("rollout", update, release).Objects = []v1alpha1.ReleaseObject{{Name: "w", Action: action, Diff: " spec:\n+  image: " + image + "\n"}}
}

var releaseRows = table{
	"an object is created too soon": func(s *script, broken bool) {
		inOrder(broken, func() { s.showRelease("web", v1alpha1.ObjectCreate, "a") }, func() { s.create(member()) })
	},
	"another release had passed": func(s *script, broken bool) {
		s.showRelease(pick(broken, "web", "db"), v1alpha1.ObjectCreate, "a")
		s.create(member())
	},
	"another upgrade had passed": func(s *script, broken bool) {
		s.showRelease("web", v1alpha1.ObjectCreate, "a")
		w := s.create(member())
		s.showRelease("web", v1alpha1.ObjectUpdate, pick(broken, "b", "c"))
		s.write("bob", "patch", w, imageB)
	},
	"an object is deleted too soon": func(s *script, broken bool) {
		s.showRelease("web", v1alpha1.ObjectCreate, "a")
		w := s.create(member())
		inOrder(broken, func() { s.showRelease("web", v1alpha1.ObjectDelete, "") }, func() { s.delete(w.key()) })
	},
}

var cutoffRows = table{
	"a delete is accepted": func(s *script, broken bool) {
		w := s.create(widget("backup"))
		s.Cutoffs = []Period{{s.now, never}}
		s.request("bob", "delete", w.key(), pick[int32](broken, http.StatusTooManyRequests, http.StatusOK))
	},
	"another Hook had passed it": func(s *script, broken bool) {
		w := s.create(widget("backup"))
		s.Cutoffs = []Period{{s.now, never}}
		s.outage("delete", w.key())
		s.call(pick(broken, "backup", "notify"), remove, w)
		s.delete(w.key())
	},
}
