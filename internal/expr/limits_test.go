package expr

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func allocatedBy(work func()) uint64 {
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	work()
	goruntime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// runWithTimeStopped keeps a busy machine from reaching the limit of time before the limit under test.
func runWithTimeStopped(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// large is an object that the API server would store.
func large() map[string]any {
	names, keys, entries := make([]any, 50_000), map[string]any{}, make([]any, 50_000)
	for i := range names {
		names[i], keys[fmt.Sprint("k", i)] = fmt.Sprint("n", i), true
		entries[i] = map[string]any{"name": names[i], "ok": true}
	}
	return map[string]any{
		"pattern": strings.Repeat("{host}", 50_000), "text": strings.Repeat("a", 300_000),
		"names": names, "keys": keys, "entries": entries, "last": "n49999",
	}
}

// doubled is a list that is small in memory, but has 2^40 values when it is walked.
var doubled = "[dyn(1)]" + strings.Repeat(".map(a, dyn([a, a]))", 40)

func TestGreedyExpressionsAreRefused(t *testing.T) {
	const memory, steps = "limit of 64 MiB", "limit of 10 million steps"
	variables := Variables{"object": large()}
	for name, tc := range map[string]struct{ source, limit string }{
		"replace":                {`object.pattern.replace("{host}", object.text)`, memory},
		"replace of nothing":     {`object.text.replace("", object.text, -1)`, memory},
		"a refusal is final":     {`object.text.replace("a", object.text) == "" || true`, memory},
		"join with a separator":  {`object.names.join(object.text)`, memory},
		"join of one text":       {`object.names.map(n, object.text).join()`, memory},
		"format of a list":       {`"%s".format([object.names.map(n, object.text)])`, memory},
		"format with precision":  {`"%.999999999f".format([1.0])`, memory},
		"split":                  {`object.names.map(n, object.text.split(""))`, memory},
		"text that doubles":      {`[object.text]` + strings.Repeat(".map(a, a + a)", 30), memory},
		"bytes that double":      {`[bytes(object.text)]` + strings.Repeat(".map(a, a + a)", 30), memory},
		"a list that doubles":    {`[object.names]` + strings.Repeat(".map(a, a + a)", 30), memory},
		"quotes that double":     {`["\""]` + strings.Repeat(".map(a, strings.quote(a))", 40), memory},
		"copies of text":         {`object.names.map(n, object.text.upperAscii())`, memory},
		"copies of a list":       {`object.names.map(n, object.names.reverse())`, memory},
		"maps in a loop":         {`object.names.map(a, object.names.map(b, {a: b}))`, memory},
		"transformMap":           {`object.names.map(n, object.keys.transformMap(k, v, v))`, memory},
		"transformMapEntry":      {`object.names.map(n, [1].transformMapEntry(i, v, object.keys))`, memory},
		"ranges":                 {`lists.range(1000).map(i, lists.range(999999))`, memory},
		"flatten":                {doubled + `.flatten(50)`, memory},
		"queries of URLs":        {`[url("/?" + object.names.join("&"))].map(u, object.names.map(n, u.getQuery()))`, memory},
		"nested loops":           {`object.names.all(a, object.names.all(b, true))`, steps},
		"loops over many keys":   {`object.names.all(a, object.keys.exists(k, true))`, steps},
		"in":                     {`object.names.all(a, object.last in object.names)`, steps},
		"equal lists":            {`object.names.all(a, object.names == object.names)`, steps},
		"equal doubled lists":    {doubled + `.all(d, d == d)`, steps},
		"a doubled key":          {doubled + `.map(d, {d: 1}[dyn([d])])`, steps},
		"a doubled optional":     {doubled + `.map(d, [?d])`, steps},
		"a doubled message":      {`google.protobuf.ListValue{values: ` + doubled + `}`, steps},
		"a doubled result":       {doubled, steps},
		"a long result":          {`object.names.map(n, object.text)`, memory},
		"long keys":              {`object.names.all(n, !object.keys[?object.text].hasValue())`, steps},
		"distinct":               {`object.names.distinct()`, steps},
		"sets":                   {`sets.equivalent(object.names, object.names)`, steps},
		"sort":                   {`object.names.map(n, object.text).sort()`, steps},
		"indexOf":                {`object.text.indexOf(object.text.substring(150000) + "b")`, steps},
		"size of text":           {`object.names.all(n, size(object.text) > 0)`, steps},
		"a long match":           {`object.text.matches("(a?){1000}b")`, steps},
		"a pattern from data":    {`"a".matches(object.text)`, memory},
		"findAll that rescans":   {`object.text.findAll("a*b|a")`, steps},
		"a tiny quantity":        {`isQuantity("1e-999999999")`, "limit of 1000"},
		"a huge quantity":        {`quantity("1e999999999").isGreaterThan(quantity("1"))`, "limit of 1000"},
		"a chain of optMap":      {`optional.of(1)` + strings.Repeat(".optMap(a, a)", 40), "limit of 1000 terms"},
		"many chains of optMap":  {"[" + strings.Repeat("object"+strings.Repeat(".optMap(a,a)", 6)+",", 50) + "]", "limit of 1000 terms"},
		"deep lists":             {strings.Repeat("[", 240) + strings.Repeat("]", 240), "limit of 32"},
		"large literal patterns": {strings.Repeat(`"".matches(r"^\pL{900}$") || `, 2) + `"".matches(r"^\pL{901}$") || "".matches(r"^\pL{902}$")`, memory},
	} {
		runWithTimeStopped(t, name, func(t *testing.T) {
			var err error
			allocated := allocatedBy(func() {
				var e *Expression
				if e, err = Compile(tc.source, "object"); err == nil {
					err = e.Decode(t.Context(), variables, new(any))
				}
			})
			g := NewWithT(t)
			g.Expect(err).To(MatchError(ContainSubstring(tc.limit)))
			if tc.limit != steps { // steps leave garbage behind, but keep nothing
				g.Expect(allocated).To(BeNumerically("<", 3*maxMemory))
			}
		})
	}
}

func TestUnknownNamesInDeepLoopsAreRefused(t *testing.T) {
	g := NewWithT(t)
	condition, err := ParseCondition(strings.Repeat("[1].all(i, ", 40) + "absent" + strings.Repeat(")", 40))
	g.Expect(err).NotTo(HaveOccurred())
	_, err = condition.Eval(t.Context(), nil)
	g.Expect(err).To(MatchError(ContainSubstring("passed the limit")))
}

func TestTypesThatDoubleCompileInLittleMemory(t *testing.T) {
	for _, source := range []string{
		"[1]" + strings.Repeat(".map(a, {a: a})", 40),
		"[1]" + strings.Repeat(".map(a, {'k': [[a]]})", 100),
		strings.Repeat("optional.of({a: a}).optMap(a, ", 25) + "a" + strings.Repeat(")", 25),
	} {
		g := NewWithT(t)
		g.Expect(allocatedBy(func() {
			_, err := Compile(source, "a")
			g.Expect(err).NotTo(HaveOccurred())
		})).To(BeNumerically("<", 3*maxMemory), source)
		_, err := Compile(source+" == objekt", "a")
		g.Expect(err).To(MatchError(ContainSubstring("undeclared reference to 'objekt'")))
	}
}

func TestOnePassOverALargeObjectIsAllowed(t *testing.T) {
	variables := Variables{"object": large()}
	for _, source := range []string{
		`object.names.exists(n, n == object.last)`,
		`object.entries.all(e, e.ok && e.name.matches("^n[0-9]+$") && e.name != "")`,
		`object.entries.filter(e, e.ok).map(e, e.name).join(",").split(",") == object.names`,
		`object.keys.all(k, object.keys[k] && k in object.keys)`,
		`object.keys.transformMap(k, v, !v).size() == 50000`,
		`object.names.sort()[0] == "n0"`,
		`object.pattern.replace("{host}", "example.com").size() == 550000`,
		`object.text.replace("a", object.text, 2).size() == 899998`,
		`object.text.matches("^a+$") && object.text.contains("aa") && object == object`,
	} {
		g := NewWithT(t)
		condition, err := CompileCondition(source, "object")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(condition.Eval(t.Context(), variables)).To(BeTrue(), source)
	}
}

func TestSlowStepsStopAtTheDeadline(t *testing.T) {
	err := within(context.Background(), func(b *budget) error {
		b.deadline = time.Now().Add(-time.Second)
		b.spend(stepsBetweenClockChecks, 0)
		return nil
	})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("limit of 5s")))
}

func TestEachFunctionHasBeenPriced(t *testing.T) {
	names := slices.Sorted(maps.Keys(base().Functions()))
	if digest := fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(names, " ")))); digest != "2e7a47c448dd5371" {
		t.Errorf("CEL's functions have changed. Check that payForCall bounds each new one, then expect %s here: %v", digest, names)
	}
}

func TestGreedyQueriesAreRefused(t *testing.T) {
	object := large()
	deep := map[string]any{}
	for range 200 {
		deep = map[string]any{"a": deep}
	}
	object["deep"] = deep
	for _, source := range []string{
		"$.deep..*..*..*..*..*",
		"$.deep" + strings.Repeat("['a','a']", 40),
		"$.deep[?@..*..*..*..*..*]",
		"$.deep[?!(!@..*..*..*..*..*)]",
		"$.deep[?count(@..*..*..*..*..*) > 0]",
		"$.deep[?length(value(@..*..*..*..*..*)) > 0]",
		"$.names[?$.names[?$.last == 'x']]",
		"$.names[?$.entries == $.entries]",
		"$.names[?length($.text) == 0]",
		"$.names[?search($.text, 'b+')]",
		"$.names[?match(@, $.text)]",
		"$.names[?$.names[0:1]]",
	} {
		runWithTimeStopped(t, source, func(t *testing.T) {
			g := NewWithT(t)
			query, err := ParseQuery(source)
			g.Expect(err).NotTo(HaveOccurred())
			allocated := allocatedBy(func() { _, err = query.Select(object) })
			g.Expect(err).To(MatchError(ContainSubstring("cannot be evaluated: it passed the limit of")))
			g.Expect(allocated).To(BeNumerically("<", 3*maxMemory))
		})
	}
	for source, want := range map[string]int{
		"$..name": 50_000, "$.deep..*": 200, "$.entries[?@.name == $.last].ok": 1, "$.entries[?match(@.name, 'n1.')]": 10,
		"$.entries[?count(@.*) == 2]": 50_000, "$.names[1:9:2]": 4,
	} {
		query, err := ParseQuery(source)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(query.Select(object)).To(HaveLen(want), source)
	}
}
