package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/history"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// askHistory also reports whether the answer leaves out what only HookRuns have.
func askHistory(r *http.Request, u *user) (_ history.Answer, partial bool, _ error) {
	since, err := history.ParseSince(strings.TrimSpace(r.Form.Get("since")), time.Now())
	if err != nil {
		return history.Answer{}, false, badInput(fmt.Errorf("since: %w", err))
	}
	list, err := runsInNamespaces(r, u)
	if err != nil {
		return history.Answer{}, false, err
	}
	var runs []v1alpha1.HookRun
	for _, run := range list.runs {
		runs = append(runs, *run)
	}
	slices.SortFunc(runs, func(a, b v1alpha1.HookRun) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), hookrun.Compare(a, b))
	})
	partial = list.sources[0].Local && list.sources[0].Namespaces[0] == ""
	return history.Query{Since: since, By: strings.TrimSpace(r.Form.Get("by"))}.Ask(runs), partial, nil
}

func showHistory(w http.ResponseWriter, r *http.Request, u *user) error {
	answer, partial, err := askHistory(r, u)
	if err != nil {
		return err
	}
	slices.Reverse(answer.Items)
	entries, pager := paginate(r, answer.Items)
	return render(w, r, http.StatusOK, historyPage(entries, pager, answer.Cut, partial))
}

func downloadHistory(w http.ResponseWriter, r *http.Request, u *user) error {
	answer, _, err := askHistory(r, u)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="interlock-history.csv"`)
	return history.WriteCSV(w, answer.Items)
}
