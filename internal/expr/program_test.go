package expr

import (
	"testing"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	. "github.com/onsi/gomega"
)

// Programs are rewritten to pay for their work, which must not change what they give.
func TestResultsAreTheAPIServers(t *testing.T) {
	variables := Variables{"now": time.Date(2026, 7, 1, 22, 30, 0, 0, time.UTC), "o": map[string]any{
		"s": "a,b,ü", "n": int64(1), "f": 1.5, "none": nil, "k": "x", "re": "[ab]",
		"l": []any{int64(3), int64(1), int64(2)}, "m": map[string]any{"x": map[string]any{"y": true}},
	}}
	env, err := base().Extend(cel.Variable("o", cel.DynType), cel.Variable("now", cel.DynType), ext.Encoders())
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for _, source := range []string{
		`o.n + 1 - 3 * 4 / 2 % 5`, `-o.f`, `o.n < o.f`, `o.n == 1.0`, `o.none != null`, `o.n / 0`, `o.s + o.n`, `!o.s`, `o.s < 1`,
		`o.absent || true`, `o.absent && true`, `o.absent == 1`, `o.n > 0 ? o.m : o.absent`, `(o.n > 0 ? o.m : {}).x.y`,
		`o.l[o.n]`, `o.l[o.n + 5]`, `o.m[o.k].y`, `o.m[o.s]`, `o.l[o.l[o.n + 0]]`, `o.m[?o.s].orValue(7)`, `o.m[o.absent]`, `has(o.m.x.z)`,
		`o.?absent.or(o.?n).value()`, `o.?n.orValue(o.absent)`, `o.?n.optMap(n, n + 1).optFlatMap(n, o.l[?n])`, `[?o.?absent, ?o.?n]`,
		`{?o.k: o.?n, ?"b": o.?absent}`, `optional.none().hasValue()`, `[o.?n].unwrapOpt()`, `{"kind": "Pod", "name": o.s}`,
		`o.n in [1, 2]`, `o.f in []`, `o.k in o.m`, `2.0 in o.l`, `1 in o.n`, `o.l + [4] + o.l`, `size(o.s) + o.l.size()`, `size(o.n)`,
		`o.l.all(i, i > 0)`, `o.l.exists(i, i == 3 ? o.absent : i == 2)`, `o.l.exists_one(i, i > 2)`, `o.l.map(i, i > 1, [i])`, `o.none.all(i, true)`,
		`o.l.filter(o, o > 1 && .o.n == 1)`, `o.l.transformList(i, v, i * v)`, `o.m.transformMap(k, v, v.y)`, `o.l.transformMapEntry(i, v, {v: i})`,
		`o.l.sort()`, `o.l.sortBy(i, -i)`, `[o.l, o.l].flatten().distinct().reverse().slice(0, 2)`, `lists.range(3)`, `lists.range(-1)`,
		`[o.l.sum(), o.l.min(), o.l.indexOf(2)]`, `o.l.isSorted()`, `o.l.includes(2)`, `o.l.first()`, `sets.contains(o.l, [1])`,
		`o.s.split(",", 2).join("-").replace("a", "bb").upperAscii().substring(1).trim()`, `o.s.indexOf("b")`, `o.s.charAt(4)`, `o.n.split(",")`,
		`o.s.startsWith("a") && o.s.endsWith("ü") && o.s.contains(",")`, `"%s %d %.2f".format([o.l, o.n, o.f])`, `strings.quote(o.s)`,
		`o.s.matches("^a")`, `matches(o.s, o.re)`, `o.s.matches(o.s + "(")`, `o.n.matches("a")`, `o.s.find(o.re)`, `o.s.findAll("[ab]")`,
		`o.s.findAll(o.re, 1)`, `o.s.findAll("a", 0)`, `o.s.findAll("")`, `int("7") + int(o.f)`, `int(o.s)`, `string(bytes(o.s))`,
		`type(o.s) == string`, `type(o.l) == list`, `type(now) == google.protobuf.Timestamp`, `google.protobuf.Int64Value{value: o.n}`,
		`now.getHours()`, `now.getHours("Europe/Berlin")`, `now.getDayOfWeek("+02:00")`, `now.getHours(o.s)`, `duration("90m").getHours()`,
		`now - timestamp("2026-01-01T00:00:00Z") > duration("1h")`, `quantity("1Ei").add(1).isGreaterThan(quantity("1e3"))`, `isQuantity(o.s)`,
		`url("https://a/b?c=d").getQuery()`, `cidr("10.0.0.0/8").containsIP(ip("10.1.1.1"))`, `string(ip("::1"))`, `ip.isCanonical("::1")`,
		`semver("1.2.3").isLessThan(semver("v1.3", true))`, `format.dns1123Label().validate(o.s).hasValue()`, `base64.encode(bytes(o.s))`,
	} {
		parsed, issues := env.Parse(source)
		NewWithT(t).Expect(issues.Err()).NotTo(HaveOccurred())
		for _, checkTypes := range []bool{false, true} {
			g, tree := NewWithT(t), parsed
			ours, err := compile(source, checkTypes, []string{"o", "now"})
			if checkTypes && source == `base64.encode(bytes(o.s))` {
				g.Expect(err).To(MatchError(ContainSubstring("undeclared reference")))
				continue
			}
			g.Expect(err).NotTo(HaveOccurred(), source)
			if checked, issues := env.Compile(source); checkTypes && issues.Err() == nil {
				tree = checked
			}
			theirs, err := env.Program(tree)
			g.Expect(err).NotTo(HaveOccurred(), source)
			want, _, wantErr := theirs.Eval(map[string]any(variables))
			got, err := ours.eval(t.Context(), variables)
			if wantErr != nil {
				g.Expect(err).To(MatchError(HavePrefix(wantErr.Error())), source)
				continue
			}
			g.Expect(err).NotTo(HaveOccurred(), source)
			g.Expect(types.Format(got)).To(Equal(types.Format(want)), source)
		}
	}
}
