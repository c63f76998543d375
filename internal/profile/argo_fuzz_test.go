package profile

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func FuzzAnArgoKeyGivesScriptsForKindsOrIsRefused(f *testing.F) {
	f.Add(".health.example.com_Database", "return {status = 'Healthy'}")
	f.Add(".health.all", "return hs")
	f.Add(".health._Pod", "return hs")
	f.Add(".useOpenLibs.Pod", "true")
	f.Add("", "'*.example.com/[A-D]*': &a\n  health.lua: return hs\n  actions: x\nPod:\n  <<: *a\n  health.lua.useOpenLibs: true\n")
	f.Fuzz(func(t *testing.T, suffix, value string) {
		g := NewWithT(t)
		profiles, err := fromArgoConfigMap(map[string]any{argoKey + suffix: value})
		if err != nil {
			return
		}
		if strings.HasPrefix(suffix, ".health") && strings.TrimSpace(value) != "" {
			g.Expect(profiles).To(ConsistOf(HaveField("Argo.Source", value)), "a script was passed over")
		}
		for _, p := range profiles {
			g.Expect(strings.TrimSpace(p.Argo.Source)).NotTo(BeEmpty())
			if !p.Argo.wild() {
				kind := schema.GroupKind{Group: p.Spec.Kinds[0].Group, Kind: p.Spec.Kinds[0].Kind}
				g.Expect(p.Name).To(Equal("health of " + strings.TrimPrefix(kind.Group+"/"+kind.Kind, "/")))
			} else if !strings.Contains(p.Argo.wildcard, "[") {
				group, kind, grouped := strings.Cut(strings.NewReplacer("*", "xy", "?", "x").Replace(p.Argo.wildcard), "/")
				if !grouped {
					group, kind = "", group
				}
				g.Expect(p.Argo.covers(schema.GroupKind{Group: group, Kind: kind})).To(BeTrue(), "%s must cover %s/%s", p.Argo.wildcard, group, kind)
			}
		}
	})
}
