package integration

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"interlock.dev/interlock/internal/claim"
	. "interlock.dev/interlock/test/harness"
)

func TestPauseHoldsFromTheTopFollowsTheTreeAndLetsGoFromTheBottom(t *testing.T) {
	s := shared(t)
	s.Pausable()
	app := s.App("shop")
	s.Patch(app, "status: {paused: false}")
	link := s.Child("Link", "link", app)
	upper := s.Child("Part", "upper", link)
	lower := s.Child("Part", "lower", upper)

	p := s.Pause("p", Apps, "reason: maintenance")
	s.Expect(s.AwaitPause(p, "Pausing", s.Tally("Set", app))).To(ContainSubstring(s.Expand("the controller of App $NS/shop")))
	s.Expect(s.Held(upper)).To(BeFalse())

	s.Patch(app, "status: {paused: true}")
	s.AwaitPause(p, "Paused", s.Tally("Targets", app), s.Tally("Confirmed", app), s.Tally("Set", upper, lower), s.Tally("Unsupported", link),
		HaveField("Unsearched.Count", BeNumerically(">", 20)), HaveField("Unsearched.Items", HaveLen(20)))
	s.expectWrittenInOrder(app, upper, lower)
	s.Expect(s.AnnotationsOf(lower)[claim.Annotation]).To(And(ContainSubstring("pause/"+p.GetName()), ContainSubstring("maintenance")))
	s.Expect(s.Admin.Kubectl("get pause $NS-p").Output).To(MatchRegexp(`App +1 +1 +2 +1 +0 +True +Paused`))

	late := s.Child("Part", "late", link)
	s.AwaitHeld(late)
	s.Patch(late, "metadata: {ownerReferences: null}")
	s.AwaitFree(late)

	s.Remove(p)
	s.AwaitGone(p)
	s.AwaitFree(app, upper, lower)
	s.expectWrittenInOrder(lower, upper, app)
}

func TestPauseLetsGoAfterAnEditAndWhenItExpires(t *testing.T) {
	s := shared(t)
	s.Pausable()
	app := s.App("shop")
	part, other := s.Child("Part", "part", app), s.Child("Part", "other")
	s.Pause("p", Apps)
	s.AwaitHeld(app, part)

	s.Pause("p", Apps, "kinds: [{group: $NS.example.com, kind: Part}]")
	s.AwaitFree(app)
	s.Expect(s.Held(part)).To(BeTrue())

	const retargeted = "target: {group: $NS.example.com, kind: Part, name: other, namespaceSelector: {matchLabels: {frozen: $NS}}}"
	s.AwaitPause(s.Pause("p", retargeted), "NoTargets")
	s.AwaitFree(part)
	s.Patch(s.Namespace(), "metadata: {labels: {frozen: $NS}}")
	s.AwaitHeld(other)

	p := s.Pause("p", retargeted, fmt.Sprintf("expiresAt: %q", time.Now().Add(2*time.Second).UTC().Format(time.RFC3339)))
	s.AwaitPause(p, "Expired", s.Tally("Set"), HaveField("HeldKinds", BeEmpty()))
	s.AwaitFree(other)

	s.Pause("p", retargeted)
	s.AwaitHeld(other)
}

func TestPauseFollowsWhenBothWaysAndAnErrorChangesNothing(t *testing.T) {
	s := shared(t)
	s.Pausable()
	app := s.App("shop")
	part := s.Child("Part", "part", app)
	when := func(expression string) Object {
		return s.Pause("p", "scope: Descendants", "target: {group: $NS.example.com, kind: App, when: '"+expression+"'}")
	}
	p := when("object.spec.frozen")
	s.Expect(s.AwaitPause(p, "ExpressionFailed")).To(And(ContainSubstring(s.Expand("App $NS/shop")), ContainSubstring("no such key: frozen")))
	s.Expect(s.Held(part)).To(BeFalse())

	s.Patch(app, "spec: {frozen: true}")
	s.AwaitPause(p, "Paused", s.Tally("Set", part))
	s.Expect(s.Held(app)).To(BeFalse())

	s.Patch(app, "spec: {frozen: null}")
	s.AwaitPause(p, "ExpressionFailed", s.Tally("Set", part))
	s.Expect(s.AwaitPause(when("object.spec.frozen +"), "InvalidExpression", s.Tally("Set", part))).To(ContainSubstring("line 1, column 21"))
	s.Expect(s.Held(part)).To(BeTrue())

	s.Patch(app, "spec: {frozen: false}")
	s.AwaitPause(when("object.spec.frozen"), "NoTargets", s.Tally("Set"))
	s.AwaitFree(part)
}

func TestPauseSaysWhatItLacks(t *testing.T) {
	s := shared(t)
	p := s.Pause("p", Apps, "kinds: [{group: $NS.example.com, kind: '*'}]")
	s.Expect(s.AwaitPause(p, "NoSuchKind")).To(ContainSubstring("install its CustomResourceDefinition"))

	s.PausableKinds()
	app := s.App("shop")
	part := s.Child("Part", "part", app)
	awaitRule := func(resource string) {
		t.Helper()
		s.Eventually(s.AwaitPause).WithArguments(p, "MissingRights").Should(ContainSubstring(
			s.Expand(`{apiGroups: ["$NS.example.com"], resources: ["` + resource + `"], verbs: [get, list, watch, patch]}`)))
	}
	awaitRule("apps")
	s.Allow(AllVerbs, "apps")
	awaitRule("parts")
	s.Allow("get, list, watch", "parts")
	s.AwaitPause(p, "MissingRights", s.Tally("Failed", part), s.Tally("Confirmed", app))
	awaitRule("parts")
	s.Allow(AllVerbs, "parts")
	s.AwaitPause(p, "Paused", s.Tally("Set", part))

	s.AwaitPause(s.Pause("exempt", "target: {group: $NS.example.com, kind: App, namespace: kube-system}"), "NeverHeld")
	for spec, why := range map[string]string{
		"target: {kind: Secret}":                     "Secrets are never watched",
		"target: {group: interlock.dev, kind: Hook}": "never held",
		Apps + ", scope: Root":                       "Unsupported value",
		Apps + ", kinds: []":                         "at least 1 items",
		Apps + ", expiresAt: '2027-01-02t08:00:00z'": "spec.expiresAt",
	} {
		s.Expect(s.Admin.KubectlWithInput("---\n"+PauseManifest("bad", spec), "create --dry-run=server -f -")).To(FailWith(why))
	}
}

func TestPauseStaysInTheTargetsNamespaceUnlessTold(t *testing.T) {
	s := shared(t)
	s.Pausable()
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}`)
	app, near := s.App("shop"), s.Child("Part", "near")
	far := s.Apply(`{apiVersion: $NS.example.com/v1, kind: Part, metadata: {name: far, namespace: $NS-other}}`)
	exempt := s.Apply(`{apiVersion: $NS.example.com/v1, kind: Part, metadata: {name: exempt, namespace: kube-system}}`)
	s.Patch(app, `spec: {parts: [{group: $NS.example.com, kind: Part, name: near},
  {group: $NS.example.com, kind: Part, name: far, namespace: $NS-other}, {group: $NS.example.com, kind: Part, name: exempt, namespace: kube-system}]}`)

	s.Expect(s.AwaitPause(s.Pause("p", Apps), "Paused", s.Tally("Set", near),
		HaveField("Unsearched.Items", ContainElement(HaveField("Message", ContainSubstring("spec.crossNamespace")))))).To(ContainSubstring("were not followed"))
	s.Expect(s.Held(far)).To(BeFalse())

	s.AwaitPause(s.Pause("p", Apps, "crossNamespace: true"), "Paused", s.Tally("Set", near, far))
	s.Expect(s.Held(exempt)).To(BeFalse())
}

func TestPauseStandsAgainstGitOpsAndRestoresItsValue(t *testing.T) {
	s := shared(t)
	s.Pausable()
	manifest := func(name, spec string) string {
		return "---\n{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: " + name + "}, spec: {" + spec + "}, status: {paused: true}}"
	}
	commands := map[string]string{"server": "apply --server-side --force-conflicts --field-manager git", "client": "apply", "replaced": "replace"}
	var all []Object
	for name := range commands {
		all = append(all, s.App(name))
	}
	p := s.Pause("p", Apps)
	s.AwaitPause(p, "Paused", s.Tally("Confirmed", all...))

	for _, app := range all {
		write := func() {
			t.Helper()
			s.Expect(s.Admin.KubectlWithInput(manifest(app.GetName(), "size: 2, paused: false"), commands[app.GetName()]+" -f -")).
				To(And(ExitZero(), Mention("spec.paused stays on while pause/"+p.GetName())))
		}
		write()
		first := s.Live(app)
		s.Expect(first.Object["spec"]).To(Equal(map[string]any{"size": int64(2), "paused": true}))
		if app.GetName() == "server" {
			s.awaitNextSecond() // managedFields tell time in seconds
			write()
			write()
			s.Expect(s.Live(app).GetResourceVersion()).To(Equal(first.GetResourceVersion()))
		}
	}
	s.AwaitPause(p, "Paused", s.Tally("Confirmed", all...))

	s.Remove(p)
	s.AwaitGone(p)
	for _, app := range all {
		s.Expect(s.SwitchOf(app)).To(BeFalse(), app.GetName())
		s.Expect(s.Held(app)).To(BeFalse())
	}
}

func TestPausesShareBlockMoveAndLeaveOthers(t *testing.T) {
	s := shared(t)
	s.Pausable()
	app, foreign := s.App("shop"), s.App("foreign")
	s.Patch(foreign, "metadata: {annotations: {"+BlockMove+": 'true'}}")
	part := s.Child("Part", "part", app)
	on := func(field string) Object {
		return s.Pause(field, "blockMove: true", "scope: Descendants", "target: {group: $NS.example.com, kind: App, when: 'has(object.spec."+field+")'}")
	}
	a, b := on("a"), on("b")
	block := func() string { return s.AnnotationsOf(app)[BlockMove] }
	s.Eventually(block).Should(HaveSuffix(s.Expand(" for pause/$NS-a, pause/$NS-b")))

	s.Patch(app, "spec: {a: 1}")
	s.Patch(foreign, "spec: {a: 1, b: 1}")
	s.Eventually(block).Should(HaveSuffix(s.Expand(" for pause/$NS-b")))
	s.Expect(s.Held(part)).To(BeTrue())

	s.Remove(b)
	s.AwaitGone(b)
	s.Expect(s.AnnotationsOf(app)).NotTo(HaveKey(BlockMove))

	s.Patch(app, "spec: {a: null}")
	s.AwaitFree(part)
	s.Expect(block()).To(HaveSuffix(s.Expand(" for pause/$NS-a")))
	s.expectWrittenInOrder(app, part)

	s.Remove(a)
	s.AwaitGone(a)
	s.Expect(s.AnnotationsOf(app)).To(BeEmpty())
	s.Expect(s.AnnotationsOf(foreign)).To(Equal(map[string]string{BlockMove: "true"}))
}

func TestClaimsOfAPauseThatDoesNotExistAreReleased(t *testing.T) {
	s := shared(t)
	s.Pausable()
	s.AwaitPause(s.Pause("idle", "target: {group: $NS.example.com, kind: Link}"), "NoTargets") // it keeps the watches open
	stray := s.Apply(`{apiVersion: $NS.example.com/v1, kind: App, spec: {paused: true}, metadata: {name: stray, namespace: $NS,
		labels: {` + claim.Label + `: "true"}, annotations: {` + claim.Annotation + `: '{"version":1,
		"object":{"group":"$NS.example.com","kind":"App","namespace":"$NS","name":"stray"},
		"switches":[{"path":["spec","paused"],"value":true,"before":false,"unowned":true,
		"holders":[{"holder":"pause/$NS-gone","root":{"kind":"App","name":"stray"},"since":null,"enforced":true}]}]}'}}}`)
	s.Eventually(s.Held).WithArguments(stray).Should(BeFalse())
	s.Expect(s.SwitchOf(stray)).To(BeFalse())
}

// restored makes an App as a restore would: held by the Pause $NS-p, with every field owned by the one who made it.
func (s *scenario) restored(name, since string) Object {
	s.T.Helper()
	id := `{"group":"$NS.example.com","kind":"App","namespace":"$NS","name":"` + name + `"}`
	return s.Apply(`{apiVersion: $NS.example.com/v1, kind: App, spec: {paused: true}, metadata: {name: ` + name + `, namespace: $NS,
		labels: {` + claim.Label + `: "true"}, annotations: {` + claim.Annotation + `: '{"version":1,"object":` + id + `,
		"switches":[{"path":["spec","paused"],"value":true,"before":false,
		"holders":[{"holder":"pause/$NS-p","root":` + id + `,"since":"` + since + `","enforced":true}]}]}'}}}`)
}

func TestPauseTakesOverARestoredRecord(t *testing.T) {
	s := shared(t)
	s.Pausable()
	p := s.Pause("p", Apps, "reason: not the one on record")
	s.AwaitPause(p, "NoTargets")
	app := s.restored("shop", "2999-01-01T00:00:00Z") // which never acknowledges
	s.AwaitHeld(s.Child("Part", "part", app))
	s.Eventually(s.AnnotationsOf).WithArguments(app).Should(HaveKeyWithValue(claim.Annotation, ContainSubstring("not the one on record")))

	s.Remove(p)
	s.AwaitGone(p)
	s.Expect(s.SwitchOf(app)).To(BeFalse())
}

func TestPauseBacksOffFromAWriterThatTheWebhookMisses(t *testing.T) {
	s := shared(t)
	s.Pausable()
	app := s.App("shop")
	p := s.Pause("p", Apps)
	s.AwaitPause(p, "Paused")

	// It undoes the pause whenever it finds it, as a controller would, until the operator waits and says so.
	s.Eventually(func() string {
		s.Expect(s.Admin.Kubectl("patch apps.$NS.example.com shop --type merge --field-manager "+claim.FieldManager+" -p", `{"spec": {"paused": false}}`)).To(ExitZero())
		return s.Admin.Kubectl("get pause $NS-p -o", "jsonpath={.status.confirmed.count} {.status.failed.count} {.status.conditions[0].message}").Output
	}).Should(And(HavePrefix("0 1 "), ContainSubstring("undone again"), ContainSubstring("by field manager "+claim.FieldManager)))
	s.AwaitHeld(app)
	s.AwaitPause(p, "Paused", s.Tally("Confirmed", app))
}

// expectWrittenInOrder relies on all objects being in one etcd.
func (s *scenario) expectWrittenInOrder(objects ...Object) {
	s.T.Helper()
	for i := range objects[1:] {
		s.Expect(resourceversion.CompareResourceVersion(s.Live(objects[i]).GetResourceVersion(), s.Live(objects[i+1]).GetResourceVersion())).
			To(Equal(-1), "%s before %s", objects[i].GetName(), objects[i+1].GetName())
	}
}
