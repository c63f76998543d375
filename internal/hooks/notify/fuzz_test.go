package notify

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func FuzzWhatUsersWriteIsNeverMarkup(f *testing.F) {
	f.Add("<!channel> & @everyone", "[a](https://example.com)\\", uint8(1), uint8(1))
	f.Add("`*_", "\r\nBcc: x@example.com\x00\xff語", uint8(200), uint8(14))
	f.Fuzz(func(t *testing.T, summary, message string, repeats, runs uint8) {
		summary, message = strings.Repeat(summary, int(repeats)), strings.Repeat(message, int(repeats))
		if len(summary)+len(message) > 8<<10 { // far more than any message shows
			return
		}
		events := waitingRuns(1 + int(runs)%14)
		for i := range events {
			e := &events[i]
			e.Type, e.Action, e.Summary, e.Requester, e.User, e.Message = v1alpha1.TransitionDecided, v1alpha1.ActionDeny, summary, summary, message, message
		}
		g, d := NewWithT(t), digestOf(events)
		g.Expect(checkSlack(nil, slackBody(d))).To(Succeed())
		g.Expect(checkTeams(nil, teamsBody(d))).To(Succeed())
		g.Expect(checkDiscord(httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/?wait=true", nil), discordBody(d))).To(Succeed())
		g.Expect(d.headline()).NotTo(MatchRegexp(`[\r\n]`), "the subject of a mail")
	})
}
