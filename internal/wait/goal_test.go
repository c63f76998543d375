package wait

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/kube/manifest"
	"interlock.dev/interlock/internal/readiness"
)

func read(t *testing.T, yaml string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := manifest.Read("test", strings.NewReader(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

// conditions parses those that " & " separates.
func conditions(t *testing.T, texts string) (all []Condition) {
	t.Helper()
	for text := range strings.SplitSeq(texts, " & ") {
		if c, err := ParseCondition(text); err == nil {
			all = append(all, c)
		} else if text != "" {
			t.Fatal(err)
		}
	}
	return all
}

func TestGoalOnAnObject(t *testing.T) {
	const (
		up    = `status: {phase: Up, size: 3, ok: true, url: "a=b", parts: [{state: Up}, {state: Down}], conditions: [{type: Ready, status: "True"}, {type: Broken, status: "False"}]}`
		stale = `spec: {size: 3}, status: {observedGeneration: 1, phase: Up, conditions: [{type: Ready, status: "True"}, {type: Own, status: "True", observedGeneration: 2}]}`
		old   = `status: {observedGeneration: 2, conditions: [{type: Synced, status: "True", observedGeneration: 1}]}`
		held  = up + `, metadata: {name: w, labels: {interlock.dev/held: "true"}, annotations: {interlock.dev/holds: '{"version": 1,
			"object": {"group": "example.com", "kind": "Widget", "name": "w"},
			"switches": [{"path": ["spec", "paused"], "value": true, "holders": [{"holder": "hook/review"}]}]}'}}`
	)
	failed, guessed := readiness.Verdict{State: readiness.Failed, Message: "broke"}, readiness.Verdict{State: readiness.Failed, Tentative: true}
	suspended := readiness.Verdict{State: readiness.Suspended}
	for name, tc := range map[string]struct {
		until, failOn string
		accept        bool
		fields        string
		own           readiness.Verdict
		want          Outcome
		says          string
	}{
		"Ready is done":                   {own: readiness.Verdict{State: readiness.Ready}, want: Done},
		"a sure failure fails":            {own: failed, want: Failed},
		"a tentative failure goes on":     {own: guessed},
		"Suspended goes on":               {own: suspended},
		"Suspended may be accepted":       {own: suspended, accept: true, want: Done},
		"a condition ignores case":        {until: "Condition=ready", fields: up, want: Done, says: "Ready=True"},
		"a condition may be wanted false": {until: "condition=Broken=false", fields: up, want: Done},
		"an absent condition is no false": {until: "condition=Other=false", fields: up, says: "condition Other is not there yet"},
		"all must hold":                   {until: "condition=Ready & condition=Broken", fields: up, says: "Broken=False"},
		"any may fail":                    {failOn: "condition=Broken & jsonpath=.status.phase=Up", fields: up, want: Failed, says: `status.phase is "Up"`},
		"failing comes first":             {until: "create", failOn: "condition=Ready", fields: up, want: Failed},

		"stale status meets no condition":       {until: "condition=Ready", fields: stale, says: "stale"},
		"a condition's own generation is first": {until: "condition=Own", fields: stale, want: Done},
		"also if it is the one behind":          {until: "condition=Synced", fields: old, says: "stale"},
		"stale status meets no JSONPath":        {until: "jsonpath={.status.phase}=Up", fields: stale, says: "stale"},
		"nor does a stale condition":            {until: `jsonpath={.status.conditions[?(@.type=="Synced")].status}=True`, fields: old, says: "stale"},
		"stale status meets no CEL":             {until: "cel=object.status.phase == 'Up'", fields: stale, says: "stale"},
		"stale status fails nothing":            {failOn: "condition=Ready & jsonpath=status.phase & cel=has(object.status.phase)", fields: stale},
		"the spec is never stale":               {until: "jsonpath={.spec.size}=3 & cel=object.spec.size == 3", fields: stale, want: Done},

		"JSONPath in every spelling": {
			until: "jsonpath='{.status.phase}'='Up' & jsonpath=$.status.size=3 & jsonpath={$.status.ok}=true & jsonpath=status.url=a=b & jsonpath={.status.phase}", fields: up, want: Done,
		},
		"JSONPath with a filter":       {until: "jsonpath=$.status.conditions[?(@.type=='Ready')].status=True", fields: up, want: Done},
		"JSONPath minds case":          {until: "jsonpath={.status.phase}=up", fields: up},
		"JSONPath to nothing":          {until: "jsonpath={.status.ip}", fields: up, says: "status.ip is not there yet"},
		"all values must match":        {until: "jsonpath={.status.parts[*].state}=Up", fields: up},
		"one value is enough to fail":  {failOn: "jsonpath={.status.parts[*].state}=Down", fields: up, want: Failed},
		"a list is no text":            {until: "jsonpath={.status.parts}=Up", fields: up, says: "cannot be compared"},
		"CEL on an absent field waits": {until: "cel=object.status.ip != ''", fields: up, says: "not there yet"},
		"a broken guard lets none by":  {until: "create", failOn: "cel=object.status.phase > 1", fields: up, says: "cannot be evaluated"},

		"a hook's hold meets no condition": {until: "condition=Ready", fields: held, says: "held by hook review"},
		"and fails none":                   {failOn: "condition=Ready", fields: held},
		"but the object exists":            {until: "create", fields: held, want: Done},

		"a sure failure ends any --for": {until: "condition=Complete", own: failed, want: Failed, says: "broke"},
		"unless it was waited for":      {until: "condition=Ready", fields: up, own: failed, want: Done},
		"or is being deleted":           {until: "delete", own: failed, says: "not being deleted"},
		"existing is enough for create": {until: "create", own: failed, want: Done},
		"disable-wait beats all": {
			until: "delete", failOn: "create", fields: `metadata: {annotations: {kapp.k14s.io/disable-wait: ""}}`, want: Done,
		},
	} {
		t.Run(name, func(t *testing.T) {
			object := read(t, "{apiVersion: example.com/v1, kind: Widget, "+tc.fields+"}")[0]
			object.SetGeneration(2)
			if tc.own.State == "" {
				tc.own.State = readiness.Progressing
			}
			goal := Goal{For: conditions(t, tc.until), FailOn: conditions(t, tc.failOn), AcceptSuspended: tc.accept}
			v, got := goal.present(t.Context(), object, func() readiness.Verdict { return tc.own })
			g := NewWithT(t)
			g.Expect(got).To(Equal(tc.want), "%+v", v)
			g.Expect(v.Message).To(ContainSubstring(tc.says))
		})
	}
}

func TestGoalOnNoObject(t *testing.T) {
	for name, tc := range map[string]struct {
		until, failOn string
		existed       bool
		want          Outcome
	}{
		"it may yet arrive":        {},
		"or come back":             {existed: true},
		"already gone is deleted":  {until: "delete", want: Done},
		"late is not deleted":      {failOn: "delete"},
		"a deletion may be barred": {failOn: "delete", existed: true, want: Failed},
	} {
		if _, got := (Goal{For: conditions(t, tc.until), FailOn: conditions(t, tc.failOn)}).absent(tc.existed); got != tc.want {
			t.Errorf("%s: got outcome %d, want %d", name, got, tc.want)
		}
	}
}

func TestConditionsNeverQuoteASecret(t *testing.T) {
	secret := read(t, "{apiVersion: v1, kind: Secret, data: {password: aHVudGVyMg==}}")[0]
	for _, text := range []string{"jsonpath={.data.password}", "jsonpath={.data.password}=x", "cel=timestamp(object.data.password) > timestamp(0)"} {
		v, _ := Goal{For: conditions(t, text)}.present(t.Context(), secret, func() readiness.Verdict { return readiness.Verdict{State: readiness.Ready} })
		NewWithT(t).Expect(v.Message).To(And(ContainSubstring("withheld"), Not(ContainSubstring("aHVudGVy"))), text)
	}
}

func TestMalformedConditions(t *testing.T) {
	for _, text := range []string{
		"", "Ready", "condition", "condition=", "condition=Ready=", "condition=Complete,Failed", "create=true", "cel=", "cel=1 +", "cel='text'",
		"jsonpath=", "jsonpath={.a}=", "jsonpath={.a}==b", "jsonpath={.a}!=b", "jsonpath={.a}>=1", "jsonpath=.a>=1", "jsonpath={.a[}",
	} {
		if _, err := ParseCondition(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
