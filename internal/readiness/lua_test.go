package readiness

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func luaRule(source string) string { return tillProfile("lua: " + strconv.Quote(source)) }

func argoConfigMap(data map[string]string) string {
	encoded, _ := json.Marshal(data)
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}, data: " + string(encoded) + "}"
}

const (
	argoHealth = "resource.customizations.health."
	argoTills  = argoHealth + "shop.example.com_Till"
)

func TestLuaHealthBecomesAVerdict(t *testing.T) {
	const echo = `if obj.status.conditions ~= nil and obj.status.conditions[1].type ~= "Open" then error("unread") end
		return {status = obj.status.health, message = obj.status.note}`
	for fields, want := range map[string]string{
		"status: {health: Healthy, note: open}":                                   "Ready: open",
		"status: {health: Healthy}":                                               `Ready: status.health is "Healthy"`,
		"status: {health: Progressing}":                                           "Progressing: ...",
		"status: {health: Degraded, note: jammed}":                                "Failed?: jammed",
		"status: {health: Suspended}":                                             "Suspended: ...",
		"status: {health: Missing}":                                               "Unknown: ...",
		"status: {health: Unknown}":                                               "Unknown: ...",
		"status: {health: healthy}":                                               "Unknown: the script's status must be Healthy, ...: it is healthy",
		"status: {}":                                                              "Unknown: ...it is not set",
		"spec: {}":                                                                "Progressing: a field is not there yet: line 1: ...",
		"status: {" + conditionList("Shut=True") + "}":                            "Unknown: the script failed: line 1: unread",
		"status: {health: Healthy, observedGeneration: 1}":                        "Progressing: status is stale...",
		"status: {health: Healthy, " + conditionList("Open=True@1") + "}":         "Progressing: condition Open is stale...",
		"status: {health: Suspended, observedGeneration: 1}":                      "Progressing: status is stale...",
		"spec: {pause: true}, status: {health: Suspended, observedGeneration: 1}": "Suspended: ...",
	} {
		for _, rules := range []string{luaRule(echo), argoConfigMap(map[string]string{argoTills: echo})} {
			expectLine(t, judgeWith(t, rules, till(fields)), want)
		}
	}
	deleted := strings.Replace(till("status: {health: Healthy}"), "generation: 2", "deletionTimestamp: '2026-01-01T00:00:00Z'", 1)
	expectLine(t, judgeWith(t, luaRule(echo), deleted), "Terminating: ...")
}

func TestLuaShowsTheFieldsThatItSpells(t *testing.T) {
	v := judgeWith(t, luaRule("if obj.status and obj.status.phase and obj.status and obj.status.phaseName then end return {}"), till("status: {}"))
	NewWithT(t).Expect(v.Fields).To(Equal([]string{"$.status.phase", "$.status.phaseName"}))
}

func TestALuaErrorDoesNotQuoteASecret(t *testing.T) {
	for _, source := range []string{"error(obj.data.key)", "return {status = obj.data.key}", "return {status = 'Healthy', read = obj.data.key}"} {
		v := judgeWith(t, argoConfigMap(map[string]string{argoHealth + "Secret": source}), "{apiVersion: v1, kind: Secret, data: {key: c2VjcmV0}}")
		NewWithT(t).Expect(v).To(And(HaveField("Rule", HavePrefix("Argo CD")), HaveField("Message", Not(ContainSubstring("c2VjcmV0")))))
	}
}

func TestWhichOfArgosScriptsApplies(t *testing.T) {
	says := func(word string) string { return "return {status = 'Healthy', message = '" + word + "'}" }
	var overrides strings.Builder
	for _, kinds := range []string{"shop.example.com/Till", "shop.example.com/Shelf", "*.example.com/*", "shop.example.com/S*", "*.example.org/B?[gx]", "a*/Tie", "*z/Tie", "Pod*"} {
		overrides.WriteString(strconv.Quote(kinds) + ": {health.lua.useOpenLibs: true, actions: x, health.lua: " + strconv.Quote(says(kinds)) + "}\n")
	}
	rules := argoConfigMap(map[string]string{
		"url":                     "https://argo.example.com",
		"resource.customizations": overrides.String() + "shop.example.com/Door: {ignoreDifferences: x}",
		argoTills:                 says("own key"),
		argoHealth + "Service":    says("core"),
		argoHealth + "all":        says("all"),
		"resource.customizations.useOpenLibs.shop.example.com_Till": "true",
		"resource.customizations.ignoreDifferences.all":             "jsonPointers: []",
	}) + "\n---\n{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: p}, spec: {kinds: [{kind: Service}], ready: {cel: {ready: 'true', message: \"'profile'\"}}}}"
	for kind, want := range map[string]string{
		"shop.example.com/v1, kind: Till":  "own key",
		"shop.example.com/v1, kind: Shelf": "shop.example.com/Shelf",
		"shop.example.com/v1, kind: Scale": "shop.example.com/S*",
		"shop.example.com/v1, kind: Door":  "*.example.com/*",
		"a.b.example.org/v1, kind: Bag":    "*.example.org/B?[gx]",
		"a.z/v1, kind: Tie":                "*z/Tie",
		"apps/v1, kind: Deployment":        "all",
		"v1, kind: PodTemplate":            "Pod*",
		"v1, kind: Service":                "profile",
		"v1, kind: ConfigMap":              "exists", // */* needs a group
	} {
		expectLine(t, judgeWith(t, rules, "{apiVersion: "+kind+"}"), "Ready: "+want)
	}
	expectLine(t, judgeWith(t, argoConfigMap(map[string]string{argoHealth + "Service": says("core")}), "{apiVersion: v1, kind: Service}"), "Ready: core")
	expectLine(t, judgeWith(t, argoConfigMap(map[string]string{argoHealth + "shop.example.com_tills": says("")}), till("spec: {}")), "Unknown: ...did you mean kind Till...")
}

func TestAMistakeInArgosConfigMapIsRefused(t *testing.T) {
	one := func(key, value string) string { return argoConfigMap(map[string]string{key: value}) }
	overrides := func(value string) string { return one("resource.customizations", value) }
	for rules, want := range map[string]string{
		one("url", "a"):            "no argocd-cm with health scripts",
		one(argoTills, "return }"): `Argo CD health of shop.example.com/Till in standard input: line 1, column 8: syntax error near "}"`,
		strings.Replace(one(argoTills, "return"), "ConfigMap", "Configmap", 1):     "check the kind and the indentation",
		"{apiVersion: v1, kind: ConfigMap, data: null, " + argoTills + ": return}": "check the kind and the indentation",
		luaRule("return }"): "spec.ready.lua: line 1",
		one("resource.customizations.helth.a.io_B", "return"):       "no such key",
		one("resource.customization.health.a.io_B", "return"):       "no such key",
		one(argoHealth+"*.io_B", "return"):                          "wildcards go in the key resource.customizations",
		one(argoHealth+"a.io_v1_B", "return"):                       "must end in GROUP_KIND",
		one(argoHealth+"a.io.B", "return"):                          "it needs a group without a version, and a kind",
		one("resource.customizations.useOpenLibs.a.io_B", "please"): `must be "true" or "false"`,
		strings.Replace(overrides("x"), `"x"`, "{a.io/B: {}}", 1):   "it must be text",
		overrides("a.io/B: {health.lau: return}"):                   `a.io/B: unknown field "health.lau"`,
		overrides("a.io/B:\nhealth.lua: return"):                    "check its indentation",
		overrides("a.io/B: {}\na.io/B: {}"):                         "already set",
		overrides("*.io/B: {health.lua: return}"):                   "needs quotes",
		overrides("a.io/v1/B: {health.lua: return}"):                "without a version",
		overrides("'a.io/{B,C}': {health.lua: return}"):             "an entry for each alternative",
		overrides("'a.io/[B': {health.lua: return}"):                "a wildcard is",
	} {
		_, err := ReadRules([]string{"-"}, strings.NewReader(rules))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), rules)
	}
}
