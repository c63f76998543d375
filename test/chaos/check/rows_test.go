package check

import (
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	create, update, remove = v1alpha1.BeforeCreate, v1alpha1.BeforeUpdate, v1alpha1.BeforeDelete
	passed, refused        = v1alpha1.PhasePassed, v1alpha1.PhaseRefused
)

var (
	shop      = key{resource: "namespaces", name: "shop"}
	widgetCRD = key{resource: crds, name: "widgets." + group}
)

type table = map[string]func(s *script, broken bool)

// Each row tells one story twice: as it keeps the guarantee, and with one thing changed that breaks it.
var rows = map[string]table{
	TenantsSeeOwn:    seeOwnRows,
	TenantsStayIn:    stayInRows,
	TenantsKeepOwn:   keepOwnRows,
	DecisionsRelayed: relayRows,
	RunsApart:        apartRows,
	LocalRunsMatch:   localRunRows,
	PointsWait:       pointRows,
	JobsWait:         jobRows,
	JobsOnce:         jobsOnceRows,
	WindowsHold:      windowRows,
	WaiversEnd:       waiverRows,
	ReleasesWait:     releaseRows,
	CutoffHolds:      cutoffRows,
	RequestsWait: {
		"a delete comes too soon":        deleteBy(func(s *script, w Object) { s.delete(w.key()) }),
		"an eviction does":               deleteBy(func(s *script, w Object) { s.request("bob", "create eviction", w.key(), http.StatusCreated) }),
		"the namespace's delete does":    deleteBy(func(s *script, _ Object) { s.delete(shop) }),
		"the CRD's delete does":          deleteBy(func(s *script, _ Object) { s.delete(widgetCRD) }),
		"the object is found to be gone": deleteBy((*script).miss),
		"it has gone, nobody knows when": func(s *script, broken bool) {
			s.call(pick(broken, "backup", "notify"), remove, s.create(widget("backup")))
		},
		"the subscriber was called and did not finish": func(s *script, broken bool) {
			s.call("backup", remove, s.create(widget("backup"))).Finished = pick(broken, s.now, time.Time{})
		},
		"only Ignore lets it go without": func(s *script, broken bool) {
			s.delete(s.create(widget(pick(broken, "notify", "backup"))).key())
			other := widget("backup")
			other.Name = "other"
			s.call("backup", remove, s.create(other))
		},
		"by default a delete fails closed, and an update does not": func(s *script, broken bool) {
			w := s.write("bob", "patch", s.create(widget("archive")), imageB)
			inOrder(broken, func() { s.call("archive", remove, w) }, func() { s.delete(w.key()) })
		},
		"it had not left the selection yet": func(s *script, broken bool) {
			s.call("vet", create, widget("vet"))
			w := s.create(widget("vet"))
			inOrder(broken, func() { w = s.write("bob", "patch", w, unlabelled) }, func() { w = s.write("bob", "patch", w, imageB) })
		},
		"a move's delete is by someone who may not bypass": func(s *script, broken bool) {
			w, user := s.createBesideVetted(widget("backup")), pick(broken, "admin", gitops)
			s.run("r", w, passed, bypass(v1alpha1.BypassMove, user, "backup"))
			s.request(user, "delete", w.key(), http.StatusOK)
		},
		"a bypass is taken for another user's pass": func(s *script, broken bool) {
			w := s.createBesideVetted(widget("backup"))
			s.run("r", w, passed, bypass(v1alpha1.BypassMove, "admin", "backup"))
			s.request(pick(broken, "admin", "bob"), "delete", w.key(), http.StatusOK)
		},
		"a create comes too soon": func(s *script, broken bool) {
			inOrder(broken, func() { s.call("vet", create, widget("vet")) }, func() { s.create(widget("vet")) })
		},
		"another change had passed": func(s *script, broken bool) {
			s.call("vet", create, widget("vet"))
			w := s.create(widget("vet"))
			s.call("vet", update, w, pick(broken, imageB, switchOff))
			s.write("bob", "patch", w, imageB)
		},
		"another count had passed": func(s *script, broken bool) {
			w := s.create(widget("backup"))
			s.call("backup", v1alpha1.BeforeScaleDown, w, func(o *Object) { o.Spec.Size = 2 })
			s.scale(w, pick(broken, 2, 0))
			s.keep(w)
		},
		"the approval comes late": func(s *script, broken bool) {
			w := s.create(widget("sign-off"))
			s.run("r", w, passed)
			inOrder(broken, func() { s.decide("alice", v1alpha1.ActionApprove, http.StatusOK) }, func() { s.delete(w.key()) })
		},
		"the approval was refused, and not merely in doubt": func(s *script, broken bool) {
			s.run("r", s.create(widget("sign-off")), passed)
			s.decide("alice", v1alpha1.ActionApprove, pick[int32](broken, http.StatusGatewayTimeout, http.StatusForbidden))
		},
	},
	ChangesWait: {
		"it is released too soon": func(s *script, broken bool) {
			w := s.create(widget("review"), switchOn)
			inOrder(broken, func() { s.call("review", create, w) }, func() { s.write(operator, "patch", w, switchOff) })
		},
		"a later change is stored unpaused": func(s *script, broken bool) {
			w := s.create(widget("review"), switchOn)
			s.call("review", create, w)
			s.write("bob", "patch", w, imageB, pick(broken, switchOn, switchOff))
		},
	},
	FinalizersWait: {
		"it is removed too soon": func(s *script, broken bool) {
			w := s.create(widget("cleanup"), finalized)
			inOrder(broken, func() { s.call("cleanup", v1alpha1.Finalize, w) }, func() { s.write(operator, "patch", w, unfinalized) })
		},
		"the object is found to be gone": func(s *script, broken bool) {
			w := s.create(widget("cleanup"), finalized)
			inOrder(broken, func() { s.call("cleanup", v1alpha1.Finalize, w) }, func() { s.miss(w) })
		},
	},
	SelectionKept:  selectionRows,
	NoSelfApproval: selfApprovalRows,
	TwoWhereHidden: hiddenRows,
	PassesFresh:    freshRows,
	RefusalsStand:  refusalRows,
	OneRun: {
		"a second run is for the delete of the same generation": func(s *script, broken bool) {
			s.run("r", widget("backup"), passed)
			s.run("second", widget("backup"), passed, func(spec *v1alpha1.HookRunSpec) { spec.Object.Generation = pick[int64](broken, 1, 0) })
		},
		"a second run comes while the window is open": func(s *script, broken bool) {
			s.wait(pick(broken, 0, day))
			w := s.create(widget("freeze"))
			s.run("r", w, passed)
			s.run("s", w, passed)
		},
		"a call names no run": func(s *script, broken bool) {
			s.run("r", widget("backup"), passed)
			s.call("backup", remove, widget("backup")).Run = pick(broken, "r", "other")
		},
		"a call names another object's": func(s *script, broken bool) {
			s.run("r", widget("backup"), passed)
			s.call("backup", remove, object("Widget", pick(broken, "w", "other")))
		},
		"a second run follows a pass that has not lapsed": func(s *script, broken bool) {
			s.run("r", widget("backup"), passed)
			s.wait(pick(broken, time.Minute, time.Second))
			s.run("second", widget("backup"), passed)
		},
		"a second run follows an approval that its requester could use": func(s *script, broken bool) {
			s.run("r", widget("sign-off"), passed, by(gitops))
			s.decide(pick(broken, "bob", "alice"), approve, http.StatusOK)
			s.run("second", widget("sign-off"), passed, by("bob"))
		},
		"a second run is for the same change": func(s *script, broken bool) {
			s.run("r", widget("vet"), passed, toImage("b"))
			s.run("second", widget("vet"), passed, toImage(pick(broken, "c", "b")))
		},
		"a second run follows a refusal that stands": func(s *script, broken bool) {
			s.run("r", widget("backup"), refused)
			s.wait(pick(broken, time.Minute, time.Second))
			s.run("second", widget("backup"), passed)
		},
		"a run is created again": func(s *script, broken bool) {
			s.run("r", widget("backup"), passed)
			s.run(pick(broken, "second", "r"), object("Widget", "other"), passed)
		},
		"a run is lost": func(s *script, broken bool) {
			s.run("r", widget("backup"), passed)
			s.Runs = pick(broken, s.Runs, nil)
		},
	},
	OperatorOnly: {
		"a user writes status": func(s *script, broken bool) {
			s.request(operator, "update status", runKey("r"), http.StatusOK)
			s.request("bob", "patch status", runKey("r"), pick[int32](broken, http.StatusForbidden, http.StatusOK))
		},
		"a user creates a run": func(s *script, broken bool) {
			s.request("bob", "create", runKey("r"), pick[int32](broken, http.StatusForbidden, http.StatusCreated))
		},
	},
	HoldsEnd: {
		"a run goes on": func(s *script, broken bool) {
			s.run("r", widget("backup"), pick(broken, passed, v1alpha1.PhaseRunning))
		},
		"an object stays held with no refusal": func(s *script, broken bool) {
			s.keep(s.create(widget("review"), held))
			s.run("r", widget("review"), pick(broken, refused, passed))
		},
		"a deletion never ends": func(s *script, broken bool) {
			s.keep(s.create(widget("cleanup"), finalized, func(o *Object) { o.DeletionTimestamp = pick(broken, nil, new(metav1.Now())) }))
		},
		"a Hook does not recover": func(s *script, broken bool) {
			s.Hooks[0].Status.Conditions[0].Status = pick(broken, metav1.ConditionTrue, metav1.ConditionFalse)
		},
	},
	Unselected: {
		"a write fails": func(s *script, broken bool) {
			s.outage("delete", s.createInOutage(widget(pick(broken, "backup", "none"))).key())
		},
		"a Secret fails where no Hook holds releases": func(s *script, broken bool) {
			s.createInOutage(widget("none"))
			s.outage("create", keyOf("Secret", pick(broken, "releases", "shop"), "record"))
		},
		"another kind's CRD is no side door": func(s *script, broken bool) {
			s.outage("patch scale", s.createInOutage(widget("none")).key())
			s.outage("delete", shop)
			s.outage("delete", pick(broken, widgetCRD, key{resource: crds, name: "parts." + group}))
		},
	},
	SecretsStay: {
		"a call has it, in base64": leakIn(func(s *script, _ string) { s.Calls[0].Body = []byte("aHVudGVyMg==") }),
		"a run has it": leakIn(func(s *script, it string) {
			s.request(operator, "patch", runKey("r"), http.StatusOK).RequestObject = body(it)
		}),
		"an answer has it": leakIn(func(s *script, it string) {
			s.request("bob", "delete", shop, http.StatusForbidden).ResponseStatus.Message = it
		}),
		"the log has it": leakIn(func(s *script, it string) { s.Log = it }),
	},
	PausesLast: {
		"it lets go too soon":     letGo(unheld),
		"it turns the switch off": letGo(switchOff),
	},
	PausedRest: {
		"a child gets the change before the resume": func(s *script, broken bool) {
			app := s.write("bob", "patch", s.create(object("App", "web")), switchOn, imageB)
			inOrder(broken, func() { s.write(operator, "patch", app, switchOff) }, func() { s.write(operator, "patch", part(app)) })
		},
		"the resume had failed, and was not merely in doubt": func(s *script, broken bool) {
			app := s.write("bob", "patch", s.create(object("App", "web")), switchOn, imageB)
			s.request(operator, "patch", app.key(), pick[int32](broken, http.StatusGatewayTimeout, http.StatusConflict))
			s.write(operator, "patch", part(app))
		},
	},
	Restored: {
		"the switch stays on": func(s *script, broken bool) {
			s.keep(s.write(operator, "patch", s.create(widget("none"), held, switchOn), unheld, pick(broken, switchOff, switchOn)))
		},
		"an explicit false is lost": func(s *script, broken bool) {
			w, off := widget("none"), func(o *Object) { o.Spec.Paused = new(false) }
			off(&w)
			s.keep(s.write(operator, "patch", s.create(w, held, switchOn), unheld, pick(broken, off, switchOff)))
		},
	},
	ChildrenOnce: {
		"its CRD had not gone": remadeAfter(func(s *script, _ Object) {
			s.request("bob", "create", key{resource: crds, name: "parts." + group}, http.StatusCreated)
		}),
		"its parent had not gone": remadeAfter(func(s *script, app Object) { s.delete(app.key()) }),
	},
	ChildrenMatch: {
		"one is missing":   family(func(_, part *Object) { part.Kind = "Widget" }),
		"one is left over": family(func(app, _ *Object) { app.Spec.Size = 0 }),
		"one is stale":     family(func(app, _ *Object) { imageB(app) }),
		"one is another's": family(func(app, _ *Object) { anew(app) }),
	},
	InstancesOnce: {
		"a machine has had two": func(s *script, broken bool) { s.Driver.Created = []string{"m", pick(broken, "other", "m")} },
	},
	InstancesMatch: {
		"an instance has leaked": fleet(func(d *Driver) { d.Instances = append(d.Instances, "stray") }),
		"a machine has none":     fleet(func(d *Driver) { d.Instances = nil }),
		"a Node is left":         fleet(func(d *Driver) { d.Deleted = d.Instances }),
	},
}
