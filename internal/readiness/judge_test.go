package readiness

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/kube/manifest"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/test/level"
)

func parse(t *testing.T, documents ...string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := manifest.Read("test", strings.NewReader(strings.Join(documents, "\n---\n")))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return objects
}

// judgeWith judges the first document. The others are its descendants, or the CRDs that are known.
func judgeWith(t *testing.T, rules string, documents ...string) Verdict {
	t.Helper()
	var profiles []*profile.Profile
	if rules != "" {
		var err error
		profiles, err = ReadRules([]string{"-"}, strings.NewReader(rules))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
	}
	objects := parse(t, documents...)
	j := Judge{Profiles: profile.NewSet(profiles, nil), Kinds: DefinitionsIn(objects), Scripts: script.InProcess{}, AnnotationScripts: script.InProcess{}}
	before := objects[0].DeepCopy()
	v := j.Verdict(t.Context(), objects[0], func(context.Context, Scope) ([]*unstructured.Unstructured, error) { return objects[1:], nil })
	NewWithT(t).Expect(objects[0]).To(Equal(before), "judging must not change the object")
	return v
}

// line gives "State: message", with "Failed?" for a tentative failure.
func line(v Verdict) string {
	if v.Tentative {
		return fmt.Sprintf("%s?: %s", v.State, v.Message)
	}
	return fmt.Sprintf("%s: %s", v.State, v.Message)
}

// expectLine matches want, in which "..." stands for anything.
func expectLine(t *testing.T, v Verdict, want string) {
	t.Helper()
	NewWithT(t).Expect(line(v)).To(MatchRegexp("^" + strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, ".*") + "$"))
}

func till(fields string) string {
	return "{apiVersion: shop.example.com/v1, kind: Till, metadata: {generation: 2}, " + fields + "}"
}

func annotatedTill(annotations, fields string) string {
	return strings.Replace(till(fields), "generation: 2", "generation: 2, annotations: {"+annotations+"}", 1)
}

func tillProfile(ready string) string {
	return "{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: tills}, spec: {kinds: [{group: shop.example.com, kind: Till}], ready: {" + ready + "}}}"
}

func kappRule(rule string) string {
	return "{apiVersion: kapp.k14s.io/v1alpha1, kind: Config, waitRules: [{resourceMatchers: [{allMatcher: {}}], " + rule + "}]}"
}

func yttRule(source string) string {
	return kappRule("ytt: {funcContractV1: {resource.star: " + strconv.Quote(source) + "}}")
}

func fluxRule(expressions string) string {
	return "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, spec: {healthCheckExprs: [{apiVersion: shop.example.com/v1, " + expressions + "}]}}"
}

func starlarkRule(source string) string { return tillProfile("starlark: " + strconv.Quote(source)) }

// Each form of rule says the same: Ready if condition Open is True, Failed if it is False.
func TestEveryFormOfRuleAgrees(t *testing.T) {
	const celOpen, query = `status.conditions.exists(c, c.type == 'Open' && c.status == '%s')`, `"$.status.conditions[?(@.type=='Open')].status"`
	isTrue, isFalse := fmt.Sprintf(celOpen, "True"), fmt.Sprintf(celOpen, "False")
	const body = "s = [c.status for c in r.status.conditions if c.type == 'Open'][0]\n  return {'done': s != 'Unknown', 'successful': s == 'True'}\n"
	for form, rules := range map[string]string{
		"cel":        tillProfile(fmt.Sprintf("cel: {ready: %q, failed: %q}", "object."+isTrue, "object."+isFalse)),
		"waitFor":    tillProfile("waitFor: [{fieldQuery: " + query + `, fieldValue: "True"}], failOn: [{fieldQuery: ` + query + `, fieldValue: "False"}]`),
		"starlark":   starlarkRule("def is_done(r, associated):\n  " + body),
		"kapp":       kappRule(`conditionMatchers: [{type: Open, status: "True", success: true}, {type: Open, status: "False", failure: true}]`),
		"kapp's ytt": yttRule("def is_done(r):\n  " + body + "end"),
		"Flux":       fluxRule(fmt.Sprintf("current: %q, failed: %q", isTrue, isFalse)),
	} {
		for status, want := range map[string]string{
			`{conditions: [{type: Open, status: "True"}]}`:                                                "Ready: ...Open...True...",
			`{conditions: [{type: Open, status: "False", message: jammed}]}`:                              "Failed: ...Open...False...",
			`{conditions: [{type: Open, status: Unknown}]}`:                                               "Progressing: ...Open...Unknown...",
			`{conditions: [{type: Open, status: "True"}], observedGeneration: 1}`:                         "Progressing: status is stale...",
			`{conditions: [{type: Open, status: "False"}], observedGeneration: "1"}`:                      "Progressing: status is stale...",
			`{conditions: [{type: Open, status: "True"}], observedGeneration: 7}`:                         "Progressing: status is stale...",
			`{conditions: [{type: Open, status: "True", observedGeneration: 1}], observedGeneration: 2}`:  "Progressing: condition Open is stale...",
			`{conditions: [{type: Open, status: "True"}, {type: Old, status: a, observedGeneration: 1}]}`: "Ready: ...",
			`{conditions: []}`:   "Progressing: ...not there yet...",
			`{conditions: null}`: "Progressing: ...not there yet...",
			`{}`:                 "Progressing: ...not there yet...",
			`null`:               "Progressing: ...not there yet...",
		} {
			t.Run(form+"/"+status, func(t *testing.T) { expectLine(t, judgeWith(t, rules, till("status: "+status)), want) })
		}
	}
}

func TestRules(t *testing.T) {
	phases := tillProfile(`cel: {suspended: "object.spec.paused", failed: "object.status.fatal", failing: "object.status.error != ''",
    ready: "object.status.phase == 'Open'", message: object.status.detail}`)
	created := tillProfile(`waitFor: [{fieldQuery: $.status.created, fieldValue: "true"}, {fieldQuery: "status.lanes[*]", fieldValue: "1"}]`)
	for name, tc := range map[string]struct{ rules, object, want string }{
		"an absent failure is no failure":     {phases, till("status: {phase: Open}"), `Ready: status.phase is "Open"`},
		"a message is the rule's own":         {phases, till(`status: {phase: Shut, detail: "two\nlines\e"}`), "Progressing: two lines"},
		"failure beats readiness":             {phases, till("status: {phase: Open, fatal: true}"), "Failed: status.fatal is true"},
		"failing is tentative":                {phases, till("status: {phase: Open, error: busy}"), `Failed?: status.error is "busy"`},
		"a pause in the spec is never stale":  {phases, till("spec: {paused: true}, status: {observedGeneration: 1}"), "Suspended: spec.paused is true"},
		"a pause in the status can be":        {tillProfile("cel: {suspended: object.status.paused, ready: 'true'}"), till("status: {paused: true, observedGeneration: 1}"), "Progressing: status is stale..."},
		"a mistake in a rule is not progress": {phases, till("status: {fatal: maybe}"), "Unknown: the rule's failed expression cannot be evaluated: it gave string..."},
		"deletion comes first":                {phases, strings.Replace(till("status: {phase: Open}"), "generation: 2", "deletionTimestamp: x, finalizers: [a/b]", 1), "Terminating: ...finalizers a/b"},

		"values are compared as text":  {created, till("status: {created: true, lanes: [1, 1.0, '1']}"), "Ready: ..."},
		"case counts":                  {created, till("status: {created: 'True'}"), `Progressing: status.created is "True", and must be "true"`},
		"all values must match":        {created, till("status: {created: true, lanes: [1, 2]}"), "Progressing: ..."},
		"no values is no match":        {created, till("status: {created: true, lanes: []}"), "Progressing: status.lanes[*] is not there yet"},
		"a map cannot be compared":     {created, till("status: {created: {}}"), "Unknown: $.status.created is a map or a list..."},
		"Flux stops at an absent one":  {fluxRule(`failed: "status.fatal", current: "true"`), till("status: {}"), "Progressing: status.fatal is not there yet"},
		"Flux's inProgress is first":   {fluxRule(`inProgress: "spec.busy", failed: "true", current: "true"`), till("spec: {busy: true}"), "Progressing: spec.busy is true"},
		"Flux has its extensions":      {fluxRule(`current: "base64.decode(status.?a.orValue('eA==')) == b'x' && 1 < 1.5"`), till("status: {}"), "Ready: ..."},
		"kapp may require generations": {kappRule(`supportsObservedGeneration: true, conditionMatchers: [{type: A, status: B, success: true}]`), till("status: {conditions: [{type: A, status: B}]}"), "Progressing: status is stale..."},
		"also on a condition":          {kappRule(`conditionMatchers: [{type: A, status: B, success: true, supportsObservedGeneration: true}]`), till("status: {conditions: [{type: A, status: B}]}"), "Progressing: ..."},
		"unblocking is still waiting":  {kappRule(`conditionMatchers: [{type: A, status: B, unblockChanges: true}]`), till("status: {conditions: [{type: A, status: B}]}"), "Progressing: ..."},
		"a ytt error is final":         {yttRule("def is_done(r): return 1 // 0"), till(""), "Failed: the script failed: line 1: ..."},
		"a Starlark error is not":      {starlarkRule("def is_done(r): return 1 // 0"), till(""), "Unknown: the script failed: line 1: ..."},
		"a misspelt result is refused": {starlarkRule("def is_done(r): return {'done': True, 'success': True}"), till(""), `Unknown: ...unknown field "success"`},
		"so is none":                   {starlarkRule("def is_done(r): pass"), till(""), "Unknown: ...it returned None"},

		"an annotation beats a Profile":       {phases, annotatedTill("interlock.dev/ready-cel: object.status.n > 1", "status: {phase: Open, 'n': 1}"), "Progressing: status.n is 1"},
		"a broken annotation is not passed":   {phases, annotatedTill("interlock.dev/ready-cel: object.", "status: {phase: Open}"), "Unknown: the rule is broken: ...column 8..."},
		"a script may be an annotation":       {"", annotatedTill(`interlock.dev/ready-starlark: "def is_done(r): return struct(done=True, successful=True, message=r.kind)"`, ""), "Ready: Till"},
		"two rules on one object are one too": {"", annotatedTill("interlock.dev/ready-cel: 'true', interlock.dev/ready-starlark: x", ""), "Unknown: ...remove one"},
		"kapp's state is obeyed":              {phases, annotatedTill("kapp.k14s.io/reconcile-state: fail, kapp.k14s.io/reconcile-info: why", "status: {phase: Open}"), "Failed: why"},
		"if it can be":                        {"", annotatedTill("kapp.k14s.io/reconcile-state: OK", ""), "Unknown: ...must be ok, fail or ongoing"},
		"our own report is not":               {phases, annotatedTill("kapp.k14s.io/reconcile-state: ok, interlock.dev/reported-generation: '2'", "status: {phase: Shut}"), "Progressing: ..."},
		"a copied disable-wait is not":        {"", `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {annotations: {kapp.k14s.io/disable-wait: ""}, ownerReferences: [{kind: Deployment, controller: true}]}}`, "Progressing: ..."},
		"disable-wait is obeyed":              {phases, annotatedTill("kapp.k14s.io/disable-wait: ''", "status: {observedGeneration: 1}"), "Ready: is not waited for"},

		"no value of a Secret is shown": {"", `{apiVersion: v1, kind: Secret, data: {a: hunter2}, metadata: {annotations: {interlock.dev/ready-cel: "object.data.a == 'x'"}}}`, "Progressing: data.a is (withheld)"},
		"nor taken for a condition":     {"", `{apiVersion: v1, kind: Secret, data: {type: hunter2, status: b}, metadata: {annotations: {interlock.dev/ready-cel: "size(object.data) > 2"}}}`, "Progressing: data is (withheld)"},
		"nor quoted in an error":        {"", `{apiVersion: v1, kind: Secret, data: {a: hunter2}, metadata: {annotations: {interlock.dev/ready-cel: "int(object.data.a) > 0"}}}`, "Unknown: ...withheld..."},
	} {
		t.Run(name, func(t *testing.T) { expectLine(t, judgeWith(t, tc.rules, tc.object), tc.want) })
	}
}

func TestScriptsSeeDescendantsButNoSecrets(t *testing.T) {
	rules := starlarkRule("def is_done(r, associated): return {'message': str([a.kind for a in associated])}")
	below := []string{"{apiVersion: v1, kind: Secret}", "{apiVersion: v1, kind: Pod}"}
	expectLine(t, judgeWith(t, rules, append([]string{till("")}, below...)...), `Progressing: ["Pod"]`)
	expectLine(t, judgeWith(t, rules, append([]string{annotatedTill("kapp.k14s.io/disable-associated-resources-wait: ''", "")}, below...)...), "Progressing: []")
}

func TestDescendantsAreNeededOnlyByScriptsThatReadThem(t *testing.T) {
	forbidden := func(context.Context, Scope) ([]*unstructured.Unstructured, error) {
		return nil, errors.New("forbidden")
	}
	j := Judge{Profiles: profile.NewSet(nil, nil), Kinds: Definitions{}, AnnotationScripts: script.InProcess{}}
	for done, want := range map[string]string{"not associated": "Unknown: ...forbidden", "True": "Ready: ..."} {
		source := "def is_done(r, associated): return {'done': " + done + ", 'successful': True}"
		expectLine(t, j.Verdict(t.Context(), parse(t, annotatedTill("interlock.dev/ready-starlark: "+strconv.Quote(source), ""))[0], forbidden), want)
	}
}

func TestCELInAnAnnotationIsBoundedInTimeAndMemory(t *testing.T) {
	level.Require(t, level.Integration)
	t.Parallel()
	const limited = "Unknown: ...passed the limit..."
	for name, tc := range map[string]struct{ source, want string }{
		"true":                 {"object.spec.size == 3", "Ready: spec.size is 3"},
		"false":                {"object.spec.size > 3", "Progressing: spec.size is 3"},
		"an absent field":      {"object.status.ok", "Progressing: status.ok is not there yet"},
		"an error":             {"object.spec.size", "Unknown: ...it gave int..."},
		"a mistake":            {"objekt.ok", "Unknown: the rule is broken: line 1, column 1..."},
		"one huge call":        {"object.spec.text.replace('x', object.spec.text) != ''", limited},
		"a type that explodes": {"[1]" + strings.Repeat(".map(a, {a: a})", 40) + ".size() == 1", limited},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			object := annotatedTill("interlock.dev/ready-cel: "+strconv.Quote(tc.source), "spec: {size: 3, text: "+strings.Repeat("x", 40_000)+"}")
			for _, runner := range []script.Runner{nil, script.Isolated} {
				j := Judge{Profiles: profile.NewSet(nil, nil), Kinds: Definitions{}, AnnotationScripts: runner}
				expectLine(t, j.Verdict(t.Context(), parse(t, object)[0], nil), tc.want)
			}
		})
	}
}

func TestAGreedyRuleInAProfileGivesUnknown(t *testing.T) {
	spec := "spec: {text: " + strings.Repeat("x", 40_000) + ", deep: " + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}"
	for _, rule := range []string{
		`cel: {ready: 'object.spec.text.replace("x", object.spec.text) != ""'}`,
		`waitFor: [{fieldQuery: '$..*..*..*..*..*'}]`,
	} {
		profiles, err := profile.ReadPath("-", strings.NewReader(tillProfile(rule)))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		j := Judge{Profiles: profile.NewSet(profiles, nil), Kinds: Definitions{}}
		expectLine(t, j.Verdict(t.Context(), parse(t, till(spec))[0], nil), "Unknown: ...passed the limit of 64 MiB...")
	}
}

func TestABrokenProfileInTheClusterIsNotPassedOver(t *testing.T) {
	cluster, err := profile.ReadPath("-", strings.NewReader(tillProfile("cel: {ready: 'objekt.ok'}")))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	j := Judge{Profiles: profile.NewSet(nil, cluster), Kinds: Definitions{}}
	expectLine(t, j.Verdict(t.Context(), parse(t, till(`status: {conditions: [{type: Ready, status: "True"}]}`))[0], nil), "Unknown: the rule is broken: ready: line 1, column 1...")
}

func TestAKindWithNoStatusIsReadyOnceItExists(t *testing.T) {
	for version, want := range map[string]string{
		"{name: v1}":                             "Ready: ...",
		"{name: v2}":                             "Progressing: has no status yet",
		"{name: v1, subresources: {status: {}}}": "Progressing: has no status yet",
		"{name: v1, schema: {openAPIV3Schema: {properties: {status: {}}}}}": "Progressing: has no status yet",
	} {
		crd := "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: shop.example.com, names: {kind: Till}, versions: [" + version + "]}}"
		expectLine(t, judgeWith(t, "", till(""), crd), want)
	}
}

func TestExplainShowsWhatWasRead(t *testing.T) {
	object := till(`spec: {size: 3}, status: {conditions: [{type: A, status: "True"}, {type: B, status: "False", reason: Why}]}`)
	v := judgeWith(t, tillProfile(`cel: {failed: object.status.fatal, ready: "size(object.status.conditions) == object.spec.size"}`), object)
	g := NewWithT(t)
	g.Expect(v.Rule).To(Equal("profile/tills in standard input"))
	g.Expect(Explain(parse(t, object)[0], v)).To(Equal([]Evidence{
		{"status.fatal", ""}, {"condition", "A=True"}, {"condition", "B=False (Why)"}, {"spec.size", "3"},
	}))
}

func FuzzRulesAndObjects(f *testing.F) {
	f.Add(tillProfile(`cel: {ready: "object.status.a > 1", message: object.kind}`), till("status: {a: 2}"))
	f.Add(tillProfile(`waitFor: [{fieldQuery: "{.status.a-b[?(@.c=='d')]}"}]`), till("status: {conditions: [1, {type: []}]}"))
	f.Add(fluxRule(`current: "status.a"`), "{apiVersion: apps/v1, kind: Deployment, spec: [], status: {replicas: x}}")
	f.Fuzz(func(t *testing.T, rules, content string) {
		profiles, _ := ReadRules([]string{"-"}, strings.NewReader(rules))
		objects, _ := manifest.Read("fuzz", strings.NewReader(content))
		j := Judge{Profiles: profile.NewSet(profiles, nil), Kinds: DefinitionsIn(objects), Scripts: script.Isolated}
		for _, object := range objects {
			v := j.Verdict(t.Context(), object, nil)
			Explain(object, v)
			NewWithT(t).Expect(v).To(And(HaveField("State", Not(BeEmpty())), HaveField("Rule", Not(BeEmpty())), HaveField("Message", Not(ContainSubstring("\n")))))
		}
	})
}

func TestProfilesOnlyGivesAnnotationsNoSay(t *testing.T) {
	j := Judge{Profiles: profile.NewSet(nil, nil), Kinds: Definitions{}, AnnotationScripts: script.InProcess{}, ProfilesOnly: true}
	for key, value := range map[string]string{
		celAnnotation: "true", starlarkAnnotation: "broken(", StateAnnotation: "ok",
		disableWaitAnnotation: "", disableAssociatedAnnotation: "", minimumReplicasAnnotation: "0",
	} {
		object := parse(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, generation: 1}, spec: {replicas: 1}, status: {observedGeneration: 1}}")[0]
		judge := func() (v Verdict, searched bool) {
			v = j.Verdict(t.Context(), object, func(context.Context, Scope) ([]*unstructured.Unstructured, error) {
				searched = true
				return nil, nil
			})
			return v, searched
		}
		plain, searchedPlain := judge()
		object.SetAnnotations(map[string]string{key: value})
		annotated, searched := judge()
		NewWithT(t).Expect(annotated).To(Equal(plain), key)
		NewWithT(t).Expect(searched).To(Equal(searchedPlain), key)
	}
}
