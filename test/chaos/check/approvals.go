package check

import (
	"slices"
	"strings"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
)

// decision is one that a user sent, whatever the operator made of it.
type decision struct {
	v1alpha1.Decision
	request
	// number is its place in the run's list, from 1.
	number int
}

func (d decision) by() string { return d.request.User.Username }

func (d decision) supports() bool {
	return d.Action == v1alpha1.ActionApprove || d.Action == v1alpha1.ActionSkip
}

// decisionsOn includes those that were turned away, and those on the LocalRun, but not the operator's copies of them.
func (h *history) decisionsOn(run string) (all []decision) {
	requests := h.of(runKey(run)).requests
	if versions := h.runs[run]; len(versions) > 0 {
		requests = slices.Concat(requests, h.of(keyOf("LocalRun", namespaceOf(versions[0].Spec), run)).requests)
	}
	for _, r := range requests {
		sent := decode[v1alpha1.HookRun](r.RequestObject).Spec.Decisions
		if len(sent) > 0 && r.User.Username != h.Operator {
			all = append(all, decision{sent[len(sent)-1], r, len(sent)})
		}
	}
	return all
}

// approvers returns the different users who had approved or skipped a Hook of a run before a time.
func (h *history) approvers(run, hook string, before time.Time) (users []string) {
	for _, d := range h.decisionsOn(run) {
		if d.Hook == hook && d.supports() && d.mayBeStored() && d.began().Before(before) && !slices.Contains(users, d.by()) {
			users = append(users, d.by())
		}
	}
	return users
}

// requester returns the user in whose name r did p. It is empty where Kubernetes hides who asked.
func (h *history) requester(p passage, r request) string {
	user := r.User.Username
	switch {
	case p.storedBy != "":
		return p.storedBy
	case p.event == v1alpha1.Finalize, user == h.Operator, strings.HasPrefix(user, "system:serviceaccount:kube-system:"), strings.HasPrefix(user, "system:kube-"):
		return ""
	}
	return user
}

// selectionKept counts as its cases the writes that left a selection with no bypass on record.
func selectionKept(h *history, result *Result) {
	for p := range h.passages {
		if p.selection {
			approved := p.hook.Spec.Approval != nil && len(h.passedIn(p)) > 0
			result.expect(approved, "%s, with neither an approval of hook %s nor a recorded bypass by a person who may", p, p.hook.Name)
		}
	}
}

// noSelfApproval counts as its cases the requesters' own attempts: a log in which nobody tried would show nothing.
func noSelfApproval(h *history, result *Result) {
	for _, hook := range h.Hooks {
		if hook.Spec.Approval == nil || hook.Spec.Approval.AllowSelf {
			continue
		}
		for name, versions := range h.runs {
			for _, d := range h.decisionsOn(name) {
				if d.Hook == hook.Name && d.supports() && d.by() == versions[0].Spec.Requester {
					result.expect(!d.succeeded(), "%s passed hook %s for their own request, by the %s", d.by(), hook.Name, d.request)
				}
			}
		}
	}
	// A run could name the wrong requester, so the audit log must agree.
	for p := range h.approvedPassages {
		if !h.isHidden(p) && !h.hasApprovers(p) {
			result.expect(false, "%s, and only its requester had approved hook %s", p, p.hook.Name)
		}
	}
}

func twoWhereHidden(h *history, result *Result) {
	for p := range h.approvedPassages {
		if h.isHidden(p) {
			result.expect(h.hasApprovers(p), "%s for an unknown requester, and only one user had approved hook %s", p, p.hook.Name)
		}
	}
}

// approvedPassages yields those that someone had approved, of the Hooks without allowSelf.
func (h *history) approvedPassages(yield func(passage) bool) {
	for p := range h.passages {
		if approval := p.hook.Spec.Approval; approval != nil && !approval.AllowSelf && len(p.writes) > 0 && len(h.passedIn(p)) > 0 && !yield(p) {
			return
		}
	}
}

func (h *history) isHidden(p passage) bool {
	return !slices.ContainsFunc(p.writes, func(r request) bool { return h.requester(p, r) != "" })
}

// hasApprovers reports whether someone other than the requester had approved p. Of two users, one must be that.
func (h *history) hasApprovers(p passage) bool {
	for _, run := range h.passedIn(p) {
		for _, r := range p.writes {
			users, requester := h.approvers(run, p.hook.Name, r.ended()), h.requester(p, r)
			if len(users) > 1 || len(users) == 1 && requester != "" && users[0] != requester {
				return true
			}
		}
	}
	return false
}
