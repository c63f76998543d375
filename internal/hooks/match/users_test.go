package match

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

func TestWhoIsWho(t *testing.T) {
	config := Users{Operator: "system:serviceaccount:interlock-system:interlock", Pipelines: []string{kubeSystemAccounts + "ci"}}
	for user, want := range map[string]struct{ controller, component, hidden bool }{
		"alice":                   {},
		"system:admin":            {},
		kubeSystemAccounts + "ci": {},
		"system:serviceaccount:flux-system:kustomize-controller": {controller: true},
		"eks:addon-manager": {controller: true},
		config.Operator:     {controller: true, hidden: true},
		TopologyController:  {controller: true, hidden: true},
		"":                  {hidden: true},
		kubeSystemAccounts + "generic-garbage-collector": {true, true, true},
		controllerManager:      {true, true, true},
		"system:node:worker-1": {true, true, true},
	} {
		g := NewWithT(t)
		g.Expect(config.hidesRequester(&v1alpha1.HookRunSpec{Requester: user})).To(Equal(want.hidden), user)
		for in, set := range map[*bool]UserSet{&want.controller: config.Controllers(), &want.component: config.Components()} {
			condition, err := expr.CompileCondition(set.CEL(), "request")
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(condition.Eval(t.Context(), expr.Variables{"request": map[string]any{"userInfo": map[string]any{"username": user}}})).To(Equal(*in), user)
			g.Expect(set.Has(user)).To(Equal(*in), user)
		}
	}
}
