package script

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/test/level"
)

func inLua(source string) Script { return Script{Source: source, Lua: true} }

func saying(expression string) Script {
	return inLua("return {status = 'Healthy', message = tostring(" + expression + ")}")
}

func messageOf(t *testing.T, runner Runner, s Script) string {
	t.Helper()
	result, err := runner.Run(t.Context(), s, resource)
	NewWithT(t).Expect(result.Error, err).To(BeEmpty(), s.Source)
	var health Health
	NewWithT(t).Expect(json.Unmarshal(result.Value, &health)).To(Succeed())
	return health.Message
}

func TestLuaSeesTheObjectAndTheHarmlessLibraries(t *testing.T) {
	for expression, want := range map[string]string{
		`obj.status.count .. " " .. obj.status.ratio`:                      "3 0.5",
		`obj.status.none == nil and obj.spec == nil`:                       "true",
		`#obj.status.items == 1 and obj.status.items[1].ok`:                "true",
		`next(obj.metadata.labels)`:                                        "a/x",
		`obj.metadata.name:upper() .. string.format("%d", math.max(1, 2))`: "WEB2",
		`table.concat({"a", "b"}, ", ")`:                                   "a, b",
		`require("os").date("!%Y", 0)`:                                     "1970",
		`os.difftime(os.time(), 0) > 0`:                                    "true",
		`print("result {}") or "quiet"`:                                    "quiet",
	} {
		NewWithT(t).Expect(messageOf(t, InProcess{}, saying(expression))).To(Equal(want), expression)
	}
}

func TestLuaHasNothingThatLeavesTheInterpreter(t *testing.T) {
	for name := range strings.FieldsSeq(`io debug package channel coroutine dofile loadfile module _printregs
		os.execute os.exit os.getenv os.setenv os.remove os.rename os.tmpname require("os").getenv loadstring("return\32io")()`) {
		NewWithT(t).Expect(messageOf(t, InProcess{}, saying("("+name+")"))).To(Equal("nil"), name)
	}
	dir := t.TempDir()
	NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, "mine.lua"), []byte("return {}"), 0o600)).To(Succeed())
	t.Chdir(dir)
	result, err := InProcess{}.Run(t.Context(), inLua(`return require("mine")`), resource)
	NewWithT(t).Expect(result.Error, err).To(ContainSubstring(`module "mine" cannot be loaded`))
}

func TestLuaCallsShareNothing(t *testing.T) {
	s := inLua(`calls = (calls or 0) + 1; string.calls = (string.calls or 0) + 1; obj.status.count = obj.status.count + 1
		return {message = calls .. string.calls .. obj.status.count}`)
	for range 2 {
		NewWithT(t).Expect(messageOf(t, InProcess{}, s)).To(Equal("114"))
	}
}

func TestLuaFailures(t *testing.T) {
	for source, want := range map[string]struct {
		message string
		missing bool
	}{
		"\nreturn obj.spec.size":                              {"line 2: attempt to index", true},
		"for _, c in ipairs(obj.status.conditions) do end":    {"line 1: bad argument", true},
		"return obj.status.ready < 3":                         {"line 1: attempt to compare", true},
		"hs.status = 'Healthy'":                               {"hs is not defined", false},
		"return object.status":                                {"object is not defined", false},
		"io.open('notes')":                                    {"io is not defined", false},
		"dofile('notes')":                                     {"dofile is not defined", false},
		"error('jammed')":                                     {"line 1: jammed", false},
		"error(string.rep('a', 1e6))":                         {"line 1: aaa", false},
		"return 'Healthy'":                                    {"must return a table with status and message, not string", false},
		"hs = {}":                                             {"not nil", false},
		"return {status = true}":                              {"must be strings", false},
		"return {message = string.rep('a', 2^20 + 1)}":        {"the limit is 1048576", false},
		"while true do end":                                   {"limit of 5000000 steps", false},
		"pcall(function() while true do end end) return {}":   {"limit of 5000000 steps", false},
		"local function f() return 1 + f() end return f()":    {"stack overflow", false},
		"return {":                                            {"at the end of the script", false},
		"\nif obj != nil then end":                            {"line 2, column 8", false},
		"break":                                               {"no loop to break", false},
		"return " + strconv.Quote(strings.Repeat("a", 65536)): {"the limit is 65536", false},
	} {
		g := NewWithT(t)
		result, err := InProcess{}.Run(t.Context(), inLua(source), resource)
		g.Expect(result.Error, err).To(ContainSubstring(want.message), "%.80s", source)
		g.Expect(len(result.Error)).To(BeNumerically("<=", maxError))
		g.Expect(result.Missing).To(Equal(want.missing), "%.80s", source)
	}
}

func TestLuaEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := InProcess{}.Run(ctx, inLua("while true do end"), resource)
	NewWithT(t).Expect(err).To(MatchError(context.Canceled))
}

func TestTheChildBoundsLua(t *testing.T) {
	level.Require(t, level.Integration)
	for source, want := range map[string]string{
		`local s = "a" while true do s = s .. s end`:             "MiB of memory",
		`string.rep("a", 200):find(string.rep("a*", 20) .. "b")`: "the limit of 5s",
	} {
		_, err := Isolated.Run(t.Context(), inLua(source), resource)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), source)
		NewWithT(t).Expect(messageOf(t, Isolated, saying(`print("result {}") or obj.status.count`))).To(Equal("3"))
	}
}

func BenchmarkLuaInTheChild(b *testing.B) {
	for b.Loop() {
		if result, err := Isolated.Run(b.Context(), saying("obj.status.count"), resource); err != nil || result.Error != "" {
			b.Fatal(result.Error, err)
		}
	}
}
