package controller

import (
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/pkg/machine"
)

func TestDecide(t *testing.T) {
	var (
		own, stray       = &machine.Instance{ProviderID: "x", Machine: "a/me"}, &machine.Instance{ProviderID: "x"}
		theirs, another  = &machine.Instance{ProviderID: "x", Machine: "b/it"}, &machine.Instance{ProviderID: "y", Machine: "a/me"}
		me, adopter      = claimant{name: "a/me"}, claimant{name: "a/me", mayAdopt: true}
		holder           = claimant{name: "a/me", mayAdopt: true, confirmed: true}
		stranger, asker  = []claimant{{name: "b/it"}}, []claimant{{name: "b/it", mayAdopt: true}}
		neighbour, going = []claimant{{name: "a/it"}}, []claimant{{name: "a/it", mayAdopt: true, deleting: true}}
	)
	for name, tc := range map[string]struct {
		facts
		want     action
		reason   string
		deletion action
	}{
		"a new machine creates":                              {facts{self: me}, create, "", deleteNodesOnly},
		"an instance whose answer was lost is recorded":      {facts{self: me, made: another}, record, "", record},
		"its own needs no right and no memory":               {facts{self: me, id: "x", named: own}, keep, "", destroy},
		"one that vanished is reported":                      {facts{self: me, id: "x", had: "x"}, report, reasonGone, deleteNodesOnly},
		"or replaced":                                        {facts{self: me, id: "x", had: "x", recreate: true}, create, "", deleteNodesOnly},
		"but only once":                                      {facts{self: me, id: "x", had: "x", recreate: true, made: another}, record, "", record},
		"a mistyped ID never creates":                        {facts{self: adopter, id: "x", recreate: true}, report, reasonNotFound, deleteNodesOnly},
		"nor does a mistyped edit":                           {facts{self: adopter, id: "x", had: "y", recreate: true}, report, reasonNotFound, deleteNodesOnly},
		"an edit does not abandon its own":                   {facts{self: adopter, id: "x", had: "y", named: stray, made: another}, report, reasonIDChanged, record},
		"a near miss is shown":                               {facts{self: adopter, id: "X", similar: "x"}, report, reasonMismatch, deleteNodesOnly},
		"also if the driver forgives it":                     {facts{self: adopter, id: "X", named: stray}, report, reasonMismatch, leave},
		"adopting needs the right":                           {facts{self: me, id: "x", had: "x", named: stray}, report, condition.ReasonMayNotAdopt, leave},
		"what was only asked for is not destroyed":           {facts{self: adopter, id: "x", named: stray}, keep, "", leave},
		"what was adopted is":                                {facts{self: adopter, id: "x", had: "x", named: stray}, keep, "", destroy},
		"equal claims both lose":                             {facts{self: adopter, id: "x", named: stray, others: asker}, report, reasonConflict, leave},
		"the first adopter stays":                            {facts{self: holder, id: "x", named: stray, others: asker}, keep, "", leave},
		"the Node's word beats status":                       {facts{self: holder, id: "x", named: stray, others: []claimant{{name: "b/it", mayAdopt: true, linked: true}}}, report, reasonConflict, leave},
		"the maker beats one that asks":                      {facts{self: adopter, id: "x", had: "x", named: theirs, others: stranger}, report, reasonConflict, leave},
		"its namesake does not take it back from an adopter": {facts{self: me, id: "x", named: own, others: []claimant{{name: "b/it", mayAdopt: true, confirmed: true}}}, report, reasonConflict, leave},
		"a stranger with no right is told of nobody":         {facts{self: me, id: "x", named: theirs, others: stranger}, report, condition.ReasonMayNotAdopt, leave},
		"and cannot keep an instance alive":                  {facts{self: me, id: "x", named: own, others: stranger}, keep, "", destroy},
		"a neighbour can":                                    {facts{self: me, id: "x", named: own, others: neighbour}, keep, "", leave},
		"unless it is being deleted too":                     {facts{self: me, id: "x", named: own, others: going}, keep, "", destroy},
		"neighbours with no right still name each other":     {facts{self: me, id: "x", named: stray, others: neighbour}, report, reasonConflict, leave},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			got, problem := decide(tc.facts)
			g.Expect(got).To(Equal(tc.want))
			if tc.reason == "" {
				g.Expect(problem).To(BeNil())
			} else {
				g.Expect(problem).To(HaveField("Reason", tc.reason))
			}
			g.Expect(decideDeletion(tc.facts)).To(Equal(tc.deletion), "on deletion")
		})
	}
}

func TestAtMostOneClaimantHoldsAnInstance(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	names := []string{"a/x", "a/y", "b/x", "c/x", ""}
	flip := func() bool { return random.IntN(2) == 0 }
	for range 2000 {
		instance := &machine.Instance{ProviderID: "id", Machine: names[random.IntN(len(names))]}
		var claims []claimant
		for _, name := range names[:1+random.IntN(len(names)-1)] {
			claims = append(claims, claimant{name, flip(), flip(), flip(), flip()})
		}
		var holders []string
		for i, self := range claims {
			f := facts{self: self, others: slices.Delete(slices.Clone(claims), i, i+1), id: "id", had: "id", named: instance, recreate: true}
			if got, _ := decide(f); got == keep {
				holders = append(holders, self.name)
			} else {
				g.Expect(got).To(Equal(report), "%+v", f)
				g.Expect(self.name == instance.Machine && self.linked && self.confirmed).To(BeFalse(), "%+v", f)
				g.Expect(decideDeletion(f)).To(Equal(leave), "%+v", f)
			}
		}
		g.Expect(len(holders)).To(BeNumerically("<=", 1), "%+v", claims)
	}
}
