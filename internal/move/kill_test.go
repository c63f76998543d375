package move

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
)

// The move is stopped at each of its writes in turn, and so is its rollback. Each case has a graph of its own.
//
// These reports are among what it checks: https://github.com/kubernetes-sigs/cluster-api/issues/2370 (status is there before
// a controller acts), 6007 (both owners return, and no old UID is written) and 7407 (a rerun finishes, and a rollback undoes).
func TestKilledAtEveryWrite(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	history, before, whole := s.watchHistory(), s.navy(), &wire{}
	s.Expect(s.move(s.mover(whole))).To(Succeed())
	s.expectMoved(before)
	commit := 1 + slices.IndexFunc(whole.writes, func(w write) bool { return w.method == http.MethodPatch && strings.Contains(w.body, string(Removing)) })
	s.Expect(commit).To(BeNumerically(">", 1))

	// copied stops where a rollback has the most to do.
	copied := func(s *stage) {
		s.Expect(s.move(s.mover(&wire{killAt: commit}))).To(MatchError(errCut))
		s.Expect(s.expire()).To(Equal(Copying))
	}
	undone, undoing := newStage(t), &wire{}
	before = undone.navy()
	copied(undone)
	s.Expect(undone.rollBack(undone.mover(undoing))).To(Succeed())
	undone.expectAsBefore(before)
	t.Logf("The move has %d writes, of which number %d commits it. Its rollback has %d.", len(whole.writes), commit, len(undoing.writes))

	var cases sync.WaitGroup
	var names sync.Map
	seats := make(chan struct{}, 6)
	try := func(name string, story func(*stage, snapshot)) {
		seats <- struct{}{}
		cases.Go(func() {
			defer func() { <-seats }()
			t.Run(name, func(t *testing.T) {
				s := newStage(t)
				names.Store(s.ns, name)
				story(s, s.navy())
			})
		})
	}
	for fault, at := range map[string]func(int) *wire{
		"killed":     func(n int) *wire { return &wire{killAt: n} },
		"unanswered": func(n int) *wire { return &wire{loseAt: n} },
	} {
		for n := 1; n <= len(whole.writes); n++ {
			stop := func(s *stage, before snapshot) Phase {
				w := at(n)
				s.Expect(s.move(s.mover(w))).To(MatchError(errCut))
				s.expectInvariant(before)
				s.Expect(w.oldUIDs(before)).To(BeEmpty())
				return s.expire()
			}
			try(fmt.Sprintf("%s at %d and resumed", fault, n), func(s *stage, before snapshot) {
				w := &wire{}
				if phase := stop(s, before); phase == Removing || phase == Releasing {
					s.Expect(s.rollBack(s.mover(w))).To(MatchError(ContainSubstring("too late")))
				}
				s.Expect(s.move(s.mover(w))).To(Succeed())
				s.expectMoved(before)
				s.Expect(w.oldUIDs(before)).To(BeEmpty())
			})
			if n < commit {
				try(fmt.Sprintf("%s at %d and rolled back", fault, n), func(s *stage, before snapshot) {
					stop(s, before)
					s.Expect(s.rollBack(s.mover(&wire{}))).To(Succeed())
					s.expectAsBefore(before)
				})
			}
		}
		for n := 1; n <= len(undoing.writes); n++ {
			try(fmt.Sprintf("rollback %s at %d", fault, n), func(s *stage, before snapshot) {
				copied(s)
				s.Expect(s.rollBack(s.mover(at(n)))).To(MatchError(errCut))
				if s.expectInvariant(before); s.expire() == RollingBack {
					s.Expect(s.move(s.mover(&wire{}))).To(MatchError(ContainSubstring("is being rolled back")))
				}
				s.Expect(s.rollBack(s.mover(&wire{}))).To(Succeed())
				s.expectAsBefore(before)
			})
		}
	}
	cases.Wait()
	missteps := history()
	for namespace, name := range names.Range {
		s.Expect(missteps[namespace.(string)]).To(BeEmpty(), "%s", name)
	}
}
