package release

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
)

var shape = change.Shape{Fingerprint: func(b []byte) []byte { sum := sha256.Sum256(b); return sum[:] }}

func configMap(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}\n---\n", name, data)
}

func secret(data string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: db, annotations: {copy: hunter2}}, " + data + "}\n---\n"
}

func TestAPlanShowsEachChangeAndNoValueOfASecret(t *testing.T) {
	g := NewWithT(t)
	const kept = "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}\n---\n"
	plan := Plan{
		Operation: v1alpha1.OperationUpgrade,
		Previous:  manifestOf(t, configMap("same", "a: b")+configMap("edited", "a: old")+configMap("pruned", "")+kept+secret("stringData: {same: hunter2, new: hunter2, gone: hunter2}")),
		Next: manifestOf(t, configMap("same", "a: b")+configMap("edited", "a: new")+configMap("added", "")+secret("stringData: {same: hunter2, new: hunter3, more: hunter4}, data: hunter2"),
			"pre-upgrade", configMap("migrate", ""), "test", configMap("test", "")),
	}
	shown := map[string]string{}
	for _, object := range plan.Objects() {
		shown[fmt.Sprint(object.Action, " ", object.Name)] = object.Diff
		g.Expect(object.Diff).NotTo(ContainSubstring("hunter"))
	}
	g.Expect(shown).To(And(
		HaveLen(5), HaveKey("Create added"), HaveKey("Delete pruned"), HaveKey("Hook migrate"),
		HaveKeyWithValue("Update edited", And(HavePrefix("@@ "), ContainSubstring("\n-  a: old\n+  a: new\n"))),
		HaveKeyWithValue("Update db", And(ContainSubstring("-  gone: (hidden)\n"), ContainSubstring("+  more: (hidden)\n"),
			ContainSubstring("+  new: (hidden, changed)\n"), ContainSubstring("\n   same: (hidden)\n"))),
	))
}

func TestOnlyIgnoredValuesMayDifferInARepeat(t *testing.T) {
	g := NewWithT(t)
	query, err := expr.ParseQuery("$.stringData.password")
	g.Expect(err).NotTo(HaveOccurred())
	// So many objects that most cannot be recorded field by field.
	var bulk strings.Builder
	for i := range 200 {
		bulk.WriteString(configMap(fmt.Sprint("c", i), "a: b, c: d, e: f, g: h, i: j, k: l, m: o, p: q"))
	}
	identify := func(data string, ignore ...*expr.Query) *v1alpha1.RunChange {
		c, _ := Plan{Operation: v1alpha1.OperationInstall, Next: manifestOf(t, bulk.String()+secret(data))}.Identify(shape, v1alpha1.ObjectReference{}, [][]*expr.Query{ignore})
		g.Expect(change.SizeOfFields(c.Fields)).To(BeNumerically("<=", maxFields))
		return c
	}
	first, second := identify("stringData: {password: a}"), identify("stringData: {password: b}")
	g.Expect(second.Digest).NotTo(Equal(first.Digest))
	g.Expect(change.CompareFields(first.Fields, second.Fields, nil).Explain("r")).To(And(
		ContainSubstring("in shop/secret/db $.stringData.password."), ContainSubstring(`ignore: ["$.stringData.password"]`)))

	ignoring := identify("stringData: {password: a}", query).Digest
	g.Expect(identify("stringData: {password: b}", query).Digest).To(Equal(ignoring))
	g.Expect(identify("stringData: {password: a, more: c}", query).Digest).NotTo(Equal(ignoring))
	g.Expect(identify("stringData: {}", query).Digest).NotTo(Equal(ignoring))
}

func TestDiffsFitTheirLimitAndTheShortOnesStayWhole(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	for range 200 {
		objects, limit := make([]v1alpha1.ReleaseObject, 1+random.IntN(8)), 2000+random.IntN(4000)
		for i := range objects {
			objects[i] = v1alpha1.ReleaseObject{Kind: "K", Name: "n", Action: v1alpha1.ObjectUpdate, Diff: strings.Repeat("+<\x01>\n", 1+random.IntN(1<<random.IntN(10)))}
		}
		objects[0].Diff = "+short\n"
		encoded, err := json.Marshal(Truncate(objects, limit))
		g.Expect(len(encoded), err).To(BeNumerically("<=", limit))
		g.Expect(objects[0]).To(And(HaveField("Diff", "+short\n"), HaveField("Truncated", false)))
	}
}
