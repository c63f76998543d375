package e2e

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/claim"
)

func TestPauseHoldsFromTheTopFollowsTheTreeAndLetsGoFromTheBottom(t *testing.T) {
	s := shared(t)
	s.pausable()
	app := s.app("shop")
	s.patch(app, "status: {paused: false}")
	link := s.child("Link", "link", app)
	upper := s.child("Part", "upper", link)
	lower := s.child("Part", "lower", upper)

	p := s.pause("p", apps, "reason: maintenance")
	s.Expect(s.awaitPause(p, "Pausing", s.tally("Set", app))).To(ContainSubstring(s.expand("the controller of App $NS/shop")))
	s.Expect(s.held(upper)).To(BeFalse())

	s.patch(app, "status: {paused: true}")
	s.awaitPause(p, "Paused", s.tally("Targets", app), s.tally("Confirmed", app), s.tally("Set", upper, lower), s.tally("Unsupported", link),
		HaveField("Unsearched.Count", BeNumerically(">", 20)), HaveField("Unsearched.Items", HaveLen(20)))
	s.expectWrittenInOrder(app, upper, lower)
	s.Expect(s.annotationsOf(lower)[claim.Annotation]).To(And(ContainSubstring("pause/"+p.GetName()), ContainSubstring("maintenance")))
	s.Expect(s.admin.kubectl("get pause $NS-p").Output).To(MatchRegexp(`App +1 +1 +2 +1 +0 +True +Paused`))

	late := s.child("Part", "late", link)
	s.awaitHeld(late)
	s.patch(late, "metadata: {ownerReferences: null}")
	s.awaitFree(late)

	s.remove(p)
	s.awaitGone(p)
	s.awaitFree(app, upper, lower)
	s.expectWrittenInOrder(lower, upper, app)
}

func TestPauseLetsGoAfterAnEditAndWhenItExpires(t *testing.T) {
	s := shared(t)
	s.pausable()
	app := s.app("shop")
	part, other := s.child("Part", "part", app), s.child("Part", "other")
	s.pause("p", apps)
	s.awaitHeld(app, part)

	s.pause("p", apps, "kinds: [{group: $NS.example.com, kind: Part}]")
	s.awaitFree(app)
	s.Expect(s.held(part)).To(BeTrue())

	const retargeted = "target: {group: $NS.example.com, kind: Part, name: other, namespaceSelector: {matchLabels: {frozen: $NS}}}"
	s.awaitPause(s.pause("p", retargeted), "NoTargets")
	s.awaitFree(part)
	s.patch(s.namespace(), "metadata: {labels: {frozen: $NS}}")
	s.awaitHeld(other)

	p := s.pause("p", retargeted, fmt.Sprintf("expiresAt: %q", time.Now().Add(2*time.Second).UTC().Format(time.RFC3339)))
	s.awaitPause(p, "Expired", s.tally("Set"), HaveField("HeldKinds", BeEmpty()))
	s.awaitFree(other)

	s.pause("p", retargeted)
	s.awaitHeld(other)
}

func TestPauseFollowsWhenBothWaysAndAnErrorChangesNothing(t *testing.T) {
	s := shared(t)
	s.pausable()
	app := s.app("shop")
	part := s.child("Part", "part", app)
	when := func(expression string) object {
		return s.pause("p", "scope: Descendants", "target: {group: $NS.example.com, kind: App, when: '"+expression+"'}")
	}
	p := when("object.spec.frozen")
	s.Expect(s.awaitPause(p, "ExpressionFailed")).To(And(ContainSubstring(s.expand("App $NS/shop")), ContainSubstring("no such key: frozen")))
	s.Expect(s.held(part)).To(BeFalse())

	s.patch(app, "spec: {frozen: true}")
	s.awaitPause(p, "Paused", s.tally("Set", part))
	s.Expect(s.held(app)).To(BeFalse())

	s.patch(app, "spec: {frozen: null}")
	s.awaitPause(p, "ExpressionFailed", s.tally("Set", part))
	s.Expect(s.awaitPause(when("object.spec.frozen +"), "InvalidExpression", s.tally("Set", part))).To(ContainSubstring("line 1, column 21"))
	s.Expect(s.held(part)).To(BeTrue())

	s.patch(app, "spec: {frozen: false}")
	s.awaitPause(when("object.spec.frozen"), "NoTargets", s.tally("Set"))
	s.awaitFree(part)
}

func TestPauseSaysWhatItLacks(t *testing.T) {
	s := shared(t)
	p := s.pause("p", apps, "kinds: [{group: $NS.example.com, kind: '*'}]")
	s.Expect(s.awaitPause(p, "NoSuchKind")).To(ContainSubstring("install its CustomResourceDefinition"))

	s.pausableKinds()
	app := s.app("shop")
	part := s.child("Part", "part", app)
	awaitRule := func(resource string) {
		t.Helper()
		s.Eventually(s.awaitPause).WithArguments(p, "MissingRights").Should(ContainSubstring(
			s.expand(`{apiGroups: ["$NS.example.com"], resources: ["` + resource + `"], verbs: [get, list, watch, patch]}`)))
	}
	awaitRule("apps")
	s.allow(allVerbs, "apps")
	awaitRule("parts")
	s.allow("get, list, watch", "parts")
	s.awaitPause(p, "MissingRights", s.tally("Failed", part), s.tally("Confirmed", app))
	awaitRule("parts")
	s.allow(allVerbs, "parts")
	s.awaitPause(p, "Paused", s.tally("Set", part))

	s.awaitPause(s.pause("exempt", "target: {group: $NS.example.com, kind: App, namespace: kube-system}"), "NeverHeld")
	for spec, why := range map[string]string{
		"target: {kind: Secret}":                     "Secrets are never watched",
		"target: {group: interlock.dev, kind: Hook}": "never held",
		apps + ", scope: Root":                       "Unsupported value",
		apps + ", kinds: []":                         "at least 1 items",
		apps + ", expiresAt: '2027-01-02t08:00:00z'": "spec.expiresAt",
	} {
		s.Expect(s.admin.kubectlWithInput("---\n"+pauseManifest("bad", spec), "create --dry-run=server -f -")).To(failWith(why))
	}
}

func TestPauseStaysInTheTargetsNamespaceUnlessTold(t *testing.T) {
	s := shared(t)
	s.pausable()
	s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}`)
	app, near := s.app("shop"), s.child("Part", "near")
	far := s.apply(`{apiVersion: $NS.example.com/v1, kind: Part, metadata: {name: far, namespace: $NS-other}}`)
	exempt := s.apply(`{apiVersion: $NS.example.com/v1, kind: Part, metadata: {name: exempt, namespace: kube-system}}`)
	s.patch(app, `spec: {parts: [{group: $NS.example.com, kind: Part, name: near},
  {group: $NS.example.com, kind: Part, name: far, namespace: $NS-other}, {group: $NS.example.com, kind: Part, name: exempt, namespace: kube-system}]}`)

	s.Expect(s.awaitPause(s.pause("p", apps), "Paused", s.tally("Set", near),
		HaveField("Unsearched.Items", ContainElement(HaveField("Message", ContainSubstring("spec.crossNamespace")))))).To(ContainSubstring("were not followed"))
	s.Expect(s.held(far)).To(BeFalse())

	s.awaitPause(s.pause("p", apps, "crossNamespace: true"), "Paused", s.tally("Set", near, far))
	s.Expect(s.held(exempt)).To(BeFalse())
}

func TestPauseLetsGoOfWhatIsBeingDeleted(t *testing.T) {
	s := shared(t)
	s.pausable()
	doomed, last := s.app("doomed"), s.app("last")
	orphan, deleted, kept := s.child("Part", "orphan", doomed), s.child("Part", "deleted", last), s.child("Part", "kept", last)
	for _, o := range []object{doomed, last, deleted, kept} {
		s.patch(o, "metadata: {finalizers: [example.com/teardown]}")
	}
	p := s.pause("p", apps)
	s.awaitHeld(doomed, orphan, last, deleted, kept)

	s.remove(deleted)
	s.awaitFree(deleted)
	s.awaitEvent(deleted, "Normal", "ReleasedForDeletion", "pause/"+p.GetName())

	s.remove(doomed)
	s.awaitFree(doomed, orphan)
	s.awaitPause(p, "Paused", s.tally("Confirmed", last), s.tally("Set", kept))

	s.remove(s.namespace())
	s.awaitFree(last, kept)
}

func TestPauseStandsAgainstGitOpsAndRestoresItsValue(t *testing.T) {
	s := shared(t)
	s.pausable()
	manifest := func(name, spec string) string {
		return "---\n{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: " + name + "}, spec: {" + spec + "}, status: {paused: true}}"
	}
	commands := map[string]string{"server": "apply --server-side --force-conflicts --field-manager git", "client": "apply", "replaced": "replace"}
	var all []object
	for name := range commands {
		all = append(all, s.app(name))
	}
	p := s.pause("p", apps)
	s.awaitPause(p, "Paused", s.tally("Confirmed", all...))

	for _, app := range all {
		write := func() {
			t.Helper()
			s.Expect(s.admin.kubectlWithInput(manifest(app.GetName(), "size: 2, paused: false"), commands[app.GetName()]+" -f -")).
				To(And(succeed(), mention("spec.paused stays on while pause/"+p.GetName())))
		}
		write()
		first := s.live(app)
		s.Expect(first.Object["spec"]).To(Equal(map[string]any{"size": int64(2), "paused": true}))
		if app.GetName() == "server" {
			s.awaitTime(time.Now().Add(time.Second)) // managedFields tell time in seconds
			write()
			write()
			s.Expect(s.live(app).GetResourceVersion()).To(Equal(first.GetResourceVersion()))
		}
	}
	s.awaitPause(p, "Paused", s.tally("Confirmed", all...))

	s.remove(p)
	s.awaitGone(p)
	for _, app := range all {
		s.Expect(s.switchOf(app)).To(BeFalse(), app.GetName())
		s.Expect(s.held(app)).To(BeFalse())
	}
}

func TestPausesShareBlockMoveAndLeaveOthers(t *testing.T) {
	s := shared(t)
	s.pausable()
	app, foreign := s.app("shop"), s.app("foreign")
	s.patch(foreign, "metadata: {annotations: {"+blockMove+": 'true'}}")
	part := s.child("Part", "part", app)
	on := func(field string) object {
		return s.pause(field, "blockMove: true", "scope: Descendants", "target: {group: $NS.example.com, kind: App, when: 'has(object.spec."+field+")'}")
	}
	a, b := on("a"), on("b")
	block := func() string { return s.annotationsOf(app)[blockMove] }
	s.Eventually(block).Should(HaveSuffix(s.expand(" for pause/$NS-a, pause/$NS-b")))

	s.patch(app, "spec: {a: 1}")
	s.patch(foreign, "spec: {a: 1, b: 1}")
	s.Eventually(block).Should(HaveSuffix(s.expand(" for pause/$NS-b")))
	s.Expect(s.held(part)).To(BeTrue())

	s.remove(b)
	s.awaitGone(b)
	s.Expect(s.annotationsOf(app)).NotTo(HaveKey(blockMove))

	s.patch(app, "spec: {a: null}")
	s.awaitFree(part)
	s.Expect(block()).To(HaveSuffix(s.expand(" for pause/$NS-a")))
	s.expectWrittenInOrder(app, part)

	s.remove(a)
	s.awaitGone(a)
	s.Expect(s.annotationsOf(app)).To(BeEmpty())
	s.Expect(s.annotationsOf(foreign)).To(Equal(map[string]string{blockMove: "true"}))
}

func TestClaimsOfAPauseThatDoesNotExistAreReleased(t *testing.T) {
	s := shared(t)
	s.pausable()
	s.awaitPause(s.pause("idle", "target: {group: $NS.example.com, kind: Link}"), "NoTargets") // it keeps the watches open
	stray := s.apply(`{apiVersion: $NS.example.com/v1, kind: App, spec: {paused: true}, metadata: {name: stray, namespace: $NS,
		labels: {` + claim.Label + `: "true"}, annotations: {` + claim.Annotation + `: '{"version":1,
		"object":{"group":"$NS.example.com","kind":"App","namespace":"$NS","name":"stray"},
		"switches":[{"path":["spec","paused"],"value":true,"before":false,"unowned":true,
		"holders":[{"holder":"pause/$NS-gone","root":{"kind":"App","name":"stray"},"since":null,"enforced":true}]}]}'}}}`)
	s.Eventually(s.held).WithArguments(stray).Should(BeFalse())
	s.Expect(s.switchOf(stray)).To(BeFalse())
}

// restored makes an App as a restore would: held by the Pause $NS-p, with every field owned by the one who made it.
func (s *stage) restored(name, since string) object {
	s.t.Helper()
	id := `{"group":"$NS.example.com","kind":"App","namespace":"$NS","name":"` + name + `"}`
	return s.apply(`{apiVersion: $NS.example.com/v1, kind: App, spec: {paused: true}, metadata: {name: ` + name + `, namespace: $NS,
		labels: {` + claim.Label + `: "true"}, annotations: {` + claim.Annotation + `: '{"version":1,"object":` + id + `,
		"switches":[{"path":["spec","paused"],"value":true,"before":false,
		"holders":[{"holder":"pause/$NS-p","root":` + id + `,"since":"` + since + `","enforced":true}]}]}'}}}`)
}

func TestPauseTakesOverARestoredRecord(t *testing.T) {
	s := shared(t)
	s.pausable()
	p := s.pause("p", apps, "reason: not the one on record")
	s.awaitPause(p, "NoTargets")
	app := s.restored("shop", "2999-01-01T00:00:00Z") // which never acknowledges
	s.awaitHeld(s.child("Part", "part", app))
	s.Eventually(s.annotationsOf).WithArguments(app).Should(HaveKeyWithValue(claim.Annotation, ContainSubstring("not the one on record")))

	s.remove(p)
	s.awaitGone(p)
	s.Expect(s.switchOf(app)).To(BeFalse())
}
