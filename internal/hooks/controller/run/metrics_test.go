package run

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestHeldObjectsAreCountedOnce(t *testing.T) {
	run := func(kind, name string, event v1alpha1.Event, mode v1alpha1.Mode, phase v1alpha1.Phase) v1alpha1.HookRun {
		object := v1alpha1.ObjectReference{APIVersion: "v1", Kind: kind, Name: name}
		return v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Event: event, Mode: mode, Object: object}, Status: v1alpha1.HookRunStatus{Phase: phase}}
	}
	NewWithT(t).Expect(countHeld([]v1alpha1.HookRun{
		run("Pod", "twice", v1alpha1.BeforeDelete, "", v1alpha1.PhaseRunning),
		run("Pod", "twice", v1alpha1.BeforeUpdate, "", v1alpha1.PhaseRunning),
		run("Pod", "new", v1alpha1.BeforeCreate, "", ""),
		run("Pod", "audited", v1alpha1.BeforeDelete, v1alpha1.ModeAudit, ""),
		run("Pod", "ready", v1alpha1.AfterReady, "", v1alpha1.PhaseRunning),
		run("Service", "free", v1alpha1.BeforeDelete, "", v1alpha1.PhasePassed),
	}, time.Now())).To(Equal(map[schema.GroupKind]int{{Kind: "Pod"}: 2, {Kind: "Service"}: 0}))
}
