package script

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/test/level"
)

var resource = map[string]any{
	"metadata": map[string]any{"name": "web", "labels": map[string]any{"b": "2", "a/x": "1"}},
	"status":   map[string]any{"count": int64(3), "ratio": 0.5, "none": nil, "items": []any{map[string]any{"ok": true}}},
}

func returning(expression string) Script {
	return Script{Source: "def f(r):\n  return " + expression, Function: "f"}
}

func TestObjectsAnswerAttributesAndIndexes(t *testing.T) {
	level.Require(t, level.Integration)
	for expression, want := range map[string]string{
		`[r.status.count, r["status"]["count"] // 2, r.status.ratio, r.status.none]`: `[3, 1, 0.5, null]`,
		`[r.status.items[0].ok, len(r.status), "count" in r.status, "x" in r]`:       `[true, 4, true, false]`,
		`[hasattr(r, "spec"), getattr(r, "spec", 1), r.get("spec", {}).get("a")]`:    `[false, 1, null]`,
		`[list(r.metadata.labels), r.metadata.labels.items()[0]]`:                    `[["a/x", "b"], ["a/x", "1"]]`,
		`struct(labels = r.metadata.labels, same = r.status == r["status"])`:         `{"labels": {"a/x": "1", "b": "2"}, "same": true}`,
	} {
		for _, runner := range []Runner{InProcess{}, Isolated} {
			result, err := runner.Run(t.Context(), returning(expression), resource, "unused")
			NewWithT(t).Expect(result.Error, err).To(BeEmpty(), expression)
			NewWithT(t).Expect(result.Value).To(MatchJSON(want), expression)
		}
	}
}

func TestGroupedNamesHideNoMethod(t *testing.T) {
	s := Script{Source: "def f(r, groups): return groups['Kind'].get('get').size", Function: "f", Grouped: true}
	result, err := InProcess{}.Run(t.Context(), s, resource, map[string]any{"Kind": map[string]any{"get": map[string]any{"size": int64(1)}}})
	NewWithT(t).Expect(string(result.Value), err).To(Equal("1"), result.Error)
}

func TestFailures(t *testing.T) {
	for expression, want := range map[string]struct {
		message string
		missing bool
	}{
		"r.status.phase":      {"line 2: object has no .phase", true},
		`r["spec"]`:           {`line 2: key "spec" not in object`, true},
		"r.status.items[1]":   {"out of range", true},
		"r.status.none.below": {"NoneType has no .below", true},
		`r.status.count + ""`: {"line 2: unknown binary op", false},
		`{}["spec"]`:          {"not in dict", false},
		`fail("no")`:          {"line 2: fail: no", false},
		"f":                   {"must return plain data", false},
		"open('/etc/passwd')": {"line 2, column 10: undefined: open", false},
		"f(r)":                {"called recursively", false},
		`"x" * 2000000`:       {"the limit is 1048576", false},

		"[0 for a in range(9999) for b in range(9999) if not a + b]": {"passed the limit of 5000000 steps", false},
	} {
		result, err := InProcess{}.Run(t.Context(), returning(expression), resource)
		NewWithT(t).Expect(result, err).To(And(HaveField("Error", ContainSubstring(want.message)), HaveField("Missing", want.missing)), expression)
	}
}

func TestWhatIsRefusedBeforeItRuns(t *testing.T) {
	for source, want := range map[string]string{
		`load("/etc/passwd", "x")`:        `line 1: module "/etc/passwd" cannot be loaded`,
		"def g(r): pass":                  "must define the function f",
		strings.Repeat("#", maxSource+1):  "the limit is 65536",
		"x = " + strings.Repeat("(", 1e4): "excessive nesting",
	} {
		_, err := Script{Source: source, Function: "f"}.Parameters()
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func TestReadsAreRecorded(t *testing.T) {
	level.Require(t, level.Integration)
	result, err := Isolated.Run(t.Context(), returning(`[r.status.items[0].ok, r.metadata.labels["a/x"], hasattr(r, "spec")]`), resource)
	NewWithT(t).Expect(result.Fields, err).To(Equal([]string{"$.status.items", "$.metadata.labels['a/x']", "$.spec"}))
}

func TestAHugeNameIsNotRecorded(t *testing.T) {
	result, err := InProcess{}.Run(t.Context(), returning(`[r.get("x" * 100000), r.metadata.name]`), resource)
	NewWithT(t).Expect(result.Fields, err).To(Equal([]string{"$.metadata.name"}))
}

func TestAGreedyScriptEndsOnlyItsOwnProcess(t *testing.T) {
	level.Require(t, level.Integration)
	g := NewWithT(t)
	for expression, want := range map[string]string{
		"len([0] * 1000000000)":                      "256 MiB of memory",
		`len(["x" * 10000000 for i in range(1000)])`: "256 MiB of memory",
		"max(range(1 << 60))":                        "the limit of 5s", // one step
	} {
		_, err := Isolated.Run(t.Context(), returning(expression), resource)
		g.Expect(err).To(MatchError(ContainSubstring(want)), expression)
		g.Expect(Isolated.Run(t.Context(), returning("1"), resource)).To(HaveField("Value", MatchJSON("1")))
	}
}

func TestACallEndsWithItsContext(t *testing.T) {
	level.Require(t, level.Integration)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, runner := range []Runner{InProcess{}, Isolated} {
		_, err := runner.Run(ctx, Script{Source: "def f():\n  while True: pass", Function: "f"})
		NewWithT(t).Expect(err).To(MatchError(context.Canceled))
	}
}

const yttScript = `load("@ytt:struct", "struct")
load("@ytt:regexp", "regexp")
def depth(n):
if n == 0: return 0
      return 1 + depth(n - 1)
end # of depth

def f(r):
  words = ["end", # a comment with ( and :
    """
end
if x:""",
  ]
  for item in r.status.items:
  if not item.ok:
  elif hasattr(item, "values"):
    return "no such field"
  else:
    words.append("ok")
  end
  end
  while len(words) < 4:
    words.append(regexp.match("^w", r.metadata.name))
  end
  return struct.make(words = words, depth = depth(3), deep = struct.encode({"a": [{"b": 1}]}).a[0].b)
end
`

func TestYTTDialect(t *testing.T) {
	g := NewWithT(t)
	for _, source := range []string{yttScript, strings.ReplaceAll(yttScript, "\n", "\r\n")} {
		result, err := InProcess{}.Run(t.Context(), Script{Source: source, Function: "f", YTT: true}, resource)
		g.Expect(result.Error, err).To(BeEmpty())
		g.Expect(result.Value).To(MatchJSON(`{"words": ["end", "\nend\nif x:", "ok", true], "depth": 3, "deep": 1}`))
	}
	for source, want := range map[string]string{
		"def f(r):\n  return 1\n":            "needs an `end`",
		"def f(r):\nend\n\nend":              "line 4: this closes a block",
		"def f(r):\n# note\nreturn 1 1\nend": "line 3, column",
		`load("@ytt:data", "data")`:          `module "@ytt:data" cannot be loaded; Interlock has @ytt:assert,`,
	} {
		_, err := Script{Source: source, Function: "f", YTT: true}.Parameters()
		g.Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func FuzzYTTKeepsLineNumbers(f *testing.F) {
	f.Add(yttScript)
	f.Fuzz(func(t *testing.T, source string) {
		if plain, err := indent(source); err == nil && strings.Count(plain, "\n") > strings.Count(source, "\n")+1 {
			t.Errorf("lines were added:\n%s", plain)
		}
		_, _ = Script{Source: source, Function: "f", YTT: true}.Parameters() // must not panic
	})
}
