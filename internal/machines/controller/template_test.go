package controller

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/pkg/machine"
)

func TestADescriptionIsCheckedBeforeItIsStored(t *testing.T) {
	g := NewWithT(t)
	for value, want := range map[string]string{"2": "2", "1.5": "1500m", "500m": "500m", "2048Mi": "2Gi", "8G": "8G", "0": "0"} {
		status, err := templateStatusOf(machine.Description{Capacity: map[string]string{"cpu": value}})
		g.Expect(status.Capacity.Cpu().String(), err).To(Equal(want))
	}
	for _, value := range []string{"", "-1", "4GB", "4 Gi", "1e999999999"} {
		g.Expect(templateStatusOf(machine.Description{Capacity: map[string]string{"memory": value}})).Error().To(MatchError(ContainSubstring(`"memory"`)), value)
	}
	g.Expect(templateStatusOf(machine.Description{Capacity: map[string]string{"a b": "1"}})).Error().To(HaveOccurred())
	g.Expect(templateStatusOf(machine.Description{Architecture: "x86 64"})).Error().To(MatchError(ContainSubstring("valid in labels")))
}
