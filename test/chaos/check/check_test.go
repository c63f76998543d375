package check

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
)

func TestEachCheckFailsWhenItsGuaranteeIsBroken(t *testing.T) {
	for i, c := range checks {
		NewWithT(t).Expect(rows[c.guarantee]).NotTo(BeEmpty(), "no row breaks %q", c.guarantee)
		for name, tell := range rows[c.guarantee] {
			t.Run(c.guarantee+"/"+name, func(t *testing.T) {
				g := NewWithT(t)
				for _, broken := range []bool{false, true} {
					s := newScript()
					tell(s, broken)
					results, err := Check(s.Records)
					g.Expect(err).NotTo(HaveOccurred())
					g.Expect(results[i].Cases).To(BeNumerically(">", 0))
					g.Expect(results[i].Violations).To(HaveLen(pick(broken, 0, 1)), "broken is %t", broken)
					if c.ofTheEnd && broken {
						g.Expect(Unsettled(s.Records)).To(ContainElement(results[i].Violations[0]))
					}
				}
			})
		}
	}
}

func TestEmptyRecordsShowNothing(t *testing.T) {
	NewWithT(t).Expect(Check(Records{Secret: "hunter"})).To(HaveEach(HaveField("Cases", 0)))
}

func deleteBy(door func(*script, Object)) func(*script, bool) {
	return func(s *script, broken bool) {
		w := s.create(widget("backup"))
		inOrder(broken, func() { s.call("backup", remove, w) }, func() { door(s, w) })
	}
}

// createInOutage gives the check a case, whatever o is.
func (s *script) createInOutage(o Object) Object {
	s.Outages = []Period{{s.now, never}}
	s.create(object("Part", "bystander"))
	return s.create(o)
}

// createBesideVetted gives the check of requests a case, whatever becomes of o.
func (s *script) createBesideVetted(o Object) Object {
	other := widget("vet")
	other.Name = "other"
	s.call("vet", create, other)
	s.create(other)
	return s.create(o)
}

func leakIn(leak func(s *script, secret string)) func(*script, bool) {
	return func(s *script, broken bool) {
		secret := object("Secret", "db")
		s.request("bob", "create", secret.key(), http.StatusCreated).RequestObject = body(map[string]string{"data": s.Secret})
		if s.call("escrow", remove, secret); broken {
			leak(s, "key="+s.Secret+"2")
		}
	}
}

func letGo(change func(*Object)) func(*script, bool) {
	return func(s *script, broken bool) {
		w := s.create(widget("none"), held, switchOn)
		inOrder(broken, func() { s.delete(key{resource: "pauses", name: "p"}) }, func() { s.write(operator, "patch", w, change) })
	}
}

func remadeAfter(cause func(*script, Object)) func(*script, bool) {
	return func(s *script, broken bool) {
		app := s.create(object("App", "web"))
		child := s.write(operator, "patch", part(app))
		inOrder(broken, func() { cause(s, app) }, func() { s.write(operator, "patch", child, anew) })
	}
}

func family(damage func(app, part *Object)) func(*script, bool) {
	return func(s *script, broken bool) {
		app := object("App", "web")
		child := part(app)
		if broken {
			damage(&app, &child)
		}
		s.keep(app, child)
	}
}

func fleet(damage func(*Driver)) func(*script, bool) {
	return func(s *script, broken bool) {
		for _, kind := range []string{"InterlockMachine", "Node"} {
			s.keep(Object{Kind: kind, Spec: Spec{ProviderID: "id"}})
		}
		if s.Driver.Instances = []string{"id"}; broken {
			damage(&s.Driver)
		}
	}
}
