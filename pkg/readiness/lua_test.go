package readiness_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/pkg/readiness"
	"interlock.dev/interlock/test/level"
)

func TestLuaCannotTakeTheCallersMemory(t *testing.T) {
	level.Require(t, level.Integration)
	judge := newJudge(t, readiness.Options{Profiles: []v1alpha1.Profile{{Spec: v1alpha1.ProfileSpec{
		Kinds: []v1alpha1.KindPattern{{Kind: "ConfigMap"}},
		Ready: &v1alpha1.ReadyRule{Lua: `return {status = "Healthy", message = #string.rep("a", tonumber(obj.data.size))}`},
	}}}})
	verdict := func(size string) readiness.Verdict {
		return judge.Verdict(t.Context(), &corev1.ConfigMap{Data: map[string]string{"size": size}})
	}
	NewWithT(t).Expect(verdict("600000000")).To(And(HaveField("State", readiness.Unknown), HaveField("Message", ContainSubstring("MiB of memory"))))
	NewWithT(t).Expect(verdict("3")).To(And(HaveField("State", readiness.Ready), HaveField("Message", "3")))
}
