package move

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/readiness"
)

func TestACopiedStatusShowsUntilTheTargetsControllerWritesIt(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	copied := func(p place) bool {
		_, moved := readiness.Moved(p.get(fleet, "main"))
		return moved
	}
	s.root(s.from.make(fleet, "main", "spec: {size: 1}, status: {id: f-1, observedGeneration: 1}"))
	s.Expect(copied(s.from)).To(BeFalse())
	s.Expect(s.move(s.mover(&wire{}))).To(Succeed())
	s.Expect(copied(s.to)).To(BeTrue())
	s.to.patch(fleet, "main", "metadata: {labels: {seen: by-a-person}}")
	s.Expect(copied(s.to)).To(BeTrue())
	s.to.patch(fleet, "main", "status: {id: f-2}")
	s.Expect(copied(s.to)).To(BeFalse())
}
