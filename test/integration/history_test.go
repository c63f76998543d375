package integration

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/store"
	. "interlock.dev/interlock/test/harness"
)

func TestTheHistoryTellsAdmittedFromWritten(t *testing.T) {
	s := team(t)
	data := s.Guarded("data")
	s.RequestHook("", "ConfigMap", "events: [BeforeUpdate], "+Approval)
	s.LocalHook("own", ownConfigMaps, Approval, "events: [BeforeUpdate]")
	const change = `patch cm/data -p {"data":{"key":"new"}}`
	written := func() string { return s.Admin.Interlock("history --by carol -o csv").Output }
	s.Expect(s.Robot.Kubectl(change)).To(BeHeld())
	s.Eventually(s.Runs).WithArguments(data).Should(HaveLen(2))
	s.Eventually(func() Result { return s.Carol.Interlock("approve cm/data --hook $NS-request --reason =1+1") }).Should(ExitZero())
	s.Eventually(written).Should(ContainSubstring(",carol,'=1+1,,Passed,no,,"))
	s.Expect(s.Robot.Kubectl(change)).To(BeHeld())
	s.Eventually(s.Runs).WithArguments(data).Should(ContainElement(HaveField("Status.Transitions", ContainElement(HaveField("Type", v1alpha1.TransitionAdmitted)))))
	s.Expect(written()).To(ContainSubstring(",Passed,admitted," + RobotName))

	s.Expect(s.Bob.Interlock("approve cm/data --hook own")).To(ExitZero())
	s.Eventually(s.Pipeline.Kubectl).WithArguments(change).Should(ExitZero())
	s.Eventually(written).Should(ContainSubstring(",Passed,yes," + PipelineName))
}

// The operator collects once a minute, so the test does that in its name, as it would in two days.
func TestTheHistoryIsTrimmedAndSaysWhenItIsCut(t *testing.T) {
	s, _ := alone(t)
	first, second := s.Guarded("first"), s.Guarded("second")
	s.RequestHook("", "ConfigMap", "events: [BeforeUpdate], "+Approval)
	var last *v1alpha1.HookRun
	for _, o := range []Object{first, second} {
		s.awaitNextSecond()
		s.Expect(s.Bob.Kubectl(`patch cm/` + o.GetName() + ` -p {"data":{"key":"new"}}`)).To(BeHeld())
		s.Approve(o)
		last = s.AwaitRun(o, HaveField("Status.Delivered", HaveKeyWithValue("history", BeEquivalentTo(4))))
	}

	c, err := client.New(s.operator.account.Config, client.Options{Scheme: s.Client.Scheme()})
	s.Expect(err).NotTo(HaveOccurred())
	runs := store.New(c, c, clocktesting.NewFakePassiveClock(time.Now().Add(48*time.Hour)), match.Users{}, nil)
	runs.Retention = hookrun.Retention{KeepFor: 90 * 24 * time.Hour, PerNamespace: 1}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() { _ = runs.Collect(ctx) }()

	s.AwaitLocalRun(last, HaveField("Spec.Change", And(HaveField("Trimmed", true), HaveField("Patch", BeNil()), HaveField("Fields", BeEmpty()))))
	s.Eventually(s.Alice.Interlock).WithArguments("history").Should(And(Mention("the history of "+s.NS+" is cut"), Mention("/second"), Not(Mention("/first"))))
	s.Expect(s.Alice.Interlock("runs " + last.Name)).To(And(Mention("+  key: new"), Mention("only kept as a record")))
}
