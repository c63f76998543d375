package hooks

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

func TestWhoIsWho(t *testing.T) {
	config := Config{Username: "system:serviceaccount:interlock-system:interlock", PipelineUsers: []string{kubeSystemAccounts + "ci"}}
	for user, want := range map[string]struct{ controller, component, hidden bool }{
		"alice":                   {},
		"system:admin":            {},
		kubeSystemAccounts + "ci": {},
		"system:serviceaccount:flux-system:kustomize-controller": {controller: true},
		"eks:addon-manager": {controller: true},
		config.Username:     {controller: true, hidden: true},
		topologyController:  {controller: true, hidden: true},
		"":                  {hidden: true},
		kubeSystemAccounts + "generic-garbage-collector": {true, true, true},
		controllerManager:      {true, true, true},
		"system:node:worker-1": {true, true, true},
	} {
		g := NewWithT(t)
		g.Expect(config.hidesRequester(&v1alpha1.HookRunSpec{Requester: user})).To(Equal(want.hidden), user)
		for in, set := range map[*bool]users{&want.controller: config.controllers(), &want.component: config.components()} {
			condition, err := expr.CompileCondition(set.cel(), "request")
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(condition.Eval(t.Context(), expr.Variables{"request": map[string]any{"userInfo": map[string]any{"username": user}}})).To(Equal(*in), user)
			g.Expect(set.has(user)).To(Equal(*in), user)
		}
	}
}

func TestTwoApproversAreTwoPeople(t *testing.T) {
	const approve, deny, skip, retry = v1alpha1.ActionApprove, v1alpha1.ActionDeny, v1alpha1.ActionSkip, v1alpha1.ActionRetry
	type decision struct {
		user   string
		action v1alpha1.Action
	}
	hook := signOff
	hook.Approvers = 2
	for want, decisions := range map[string][]decision{
		"needs approval from 2 people, since Kubernetes does not say who asked": nil,
		"needs approval from 2 people, and has that of alice":                   {{"alice", approve}, {"alice", approve}, {"alice", skip}},
		"approved by alice and carol":                                           {{"alice", approve}, {"carol", approve}},
		"skipped by alice and carol":                                            {{"bob", deny}, {"alice", skip}, {"carol", skip}},
		"denied by bob":                                                         {{"alice", approve}, {"bob", deny}, {"alice", skip}},
		"needs approval from 2 people, and has that of carol":                   {{"alice", approve}, {"bob", deny}, {"alice", retry}, {"carol", approve}},
	} {
		s := begin(hook)
		for _, d := range decisions {
			s.run.Spec.Decisions = append(s.run.Spec.Decisions, v1alpha1.Decision{Hook: hook.Name, Action: d.action, User: d.user})
			s = s.wait(0)
		}
		NewWithT(t).Expect(s.run.Status.Message).To(Equal("hook sign-off: " + want))
	}
}
