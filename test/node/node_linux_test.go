package node

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

// emulated is the limit of each wait, since an emulated guest is many times slower than a real machine.
const emulated = 10 * time.Minute

// lab is one step's view of a cluster whose only Node is the guest.
type lab struct {
	*Scenario
	host host
}

// The steps build on each other, since the guest takes minutes to boot.
func TestOnARealNode(t *testing.T) {
	h := startHost(t)
	cluster, err := StartControlPlane(sandbox.Options{AddressForNodes: hostAddress, Interlock: "../../bin/interlock"})
	h.Expect(err).NotTo(HaveOccurred())
	driver := startDriver(h)

	for i, step := range []struct {
		name string
		run  func(lab)
	}{
		{"AMachineBecomesAReadyNode", func(l lab) { l.installChart(); l.createMachine(driver) }},
		{"TheChartRunsUnderRestrictedPodSecurity", lab.awaitChart},
		{"ATemplateHasTheCapacityOfItsNode", lab.describeTemplate},
		{"AServiceIsCalled", lab.callService},
		{"TheExampleJobBacksUpAVolume", lab.backUp},
		{"ADrainWaitsForAHook", lab.drain},
		{"TheChartUpgrades", lab.upgrade},
		{"TheChartRunsOnTheHostsNetwork", lab.useHostNetwork},
		{"TheChartUninstalls", lab.uninstall},
		{"DeletingTheMachineRemovesItsNodeAndDomain", lab.deleteMachine},
	} {
		passed := t.Run(step.name, func(t *testing.T) {
			s := NewScenario(t, cluster, nil)
			s.SetDefaultEventuallyTimeout(emulated)
			s.SetDefaultEventuallyPollingInterval(2 * time.Second)
			l := lab{s, host{s.WithT, t, h.dir}}
			t.Cleanup(l.explainFailure)
			step.run(l)
		})
		if !passed && i < 2 { // the others need a Node and an operator
			return
		}
	}
}

func (l lab) explainFailure() {
	if l.T.Failed() {
		for _, command := range []string{"get nodes,pods,hookruns,interlockmachines -A -o wide", "events -A --types Warning", "logs -n interlock-system deployment/interlock --tail 20"} {
			l.T.Log(l.Admin.Kubectl(command).Output)
		}
	}
}

// kubectl is the administrator's, must succeed, and returns the output.
func (l lab) kubectl(line string, more ...string) string {
	l.T.Helper()
	result := l.Admin.Kubectl(line, more...)
	l.Expect(result).To(ExitZero())
	return result.Output
}

// await runs `interlock wait`.
func (l lab) await(objects string) {
	l.T.Helper()
	l.runSlow(l.Interlock, "wait --timeout "+emulated.String()+" -n $NS "+objects)
}

// runSlow is for a command that waits for the guest, and must succeed.
func (l lab) runSlow(program func(context.Context, ...string) *exec.Cmd, line string) {
	l.T.Helper()
	output, err := program(l.T.Context(), strings.Fields(l.Expand(line))...).CombinedOutput()
	if err != nil {
		l.T.Fatalf("%s: %v\n%s", line, err, output)
	}
}
