package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

func TestOnlyItsOwnPagesReachTheConsole(t *testing.T) {
	s := shared(t)
	hook, data := s.Hook("sign-off", ConfigMaps, Approval), s.Guarded("data")
	console := s.ui(s.Carol)
	page := console.URL + s.pathOf(s.Hold(data))
	address, err := url.Parse(page)
	s.Expect(err).NotTo(HaveOccurred())
	token := strings.Split(address.Path, "/")[1]

	answer := s.send(page, "")
	s.Expect(answer).To(status(http.StatusOK, "Approve"))
	s.Expect(answer.Header.Get("Content-Security-Policy")).To(And(HavePrefix("default-src 'none'"), ContainSubstring("frame-ancestors 'none'"), Not(ContainSubstring("unsafe"))))
	s.Expect(answer.Header).NotTo(HaveKey("Set-Cookie"))
	for _, wrong := range []string{"", token[1:] + "/", token + "x/", "static/../"} {
		s.Expect(s.send(strings.Replace(page, token+"/", wrong, 1), "")).To(status(http.StatusUnauthorized, "interlock ui"), wrong)
	}
	s.Expect(s.send(page, "", "Host", "rebound.example.com:"+address.Port())).To(HaveField("StatusCode", http.StatusMisdirectedRequest))
	s.Expect(s.send(console.URL+"nothing", "")).To(status(http.StatusNotFound, "no such page"))
	s.Expect(s.send(console.URL+"runs/nothing?namespace=$NS", "")).To(status(http.StatusNotFound, "no such run"))
	s.Expect(s.send(page, "reason="+strings.Repeat("x", 40<<10))).To(status(http.StatusBadRequest, "too large"))

	// A page on another port has a form with all that ours has.
	tab := chromium.Open(t, page)
	shown := tab.Eval(`() => document.forms.decide.shown.value`)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<html><form method=post action=%q><input name=shown value=%q><button name=decision value="Approve/%s">Win</button>`, page, shown, hook.GetName())
	}))
	defer other.Close()
	tab.Go(other.URL)
	tab.Follow("button")
	s.await(tab, "body", "cross-origin")
	s.Expect(s.Runs(data)).To(HaveEach(HaveField("Spec.Decisions", BeEmpty())))
}

func TestAPageSaysWhenItIsCutOffAndRecovers(t *testing.T) {
	WaitForSlot(t, slots)
	own, err := StartControlPlane(sandbox.Options{Controllers: true})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(own.Stop)
	s := scenario{NewScenario(t, own, nil)}
	console := s.ui(s.Admin)
	tab := chromium.Open(t, console.URL)
	s.await(tab, "main", "Interlock is not installed")

	_, err = own.StartOperator(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	s.Hook("sign-off", ConfigMaps, Approval)
	tab.Go(console.URL)
	s.await(tab, "#connection", "Live")
	restarted := make(chan error, 1)
	go func() { restarted <- own.RestartAPIServer(t.Context()) }()
	s.await(tab, "#disconnected", "may be out of date", "The cluster does not answer")
	s.Expect(<-restarted).To(Succeed())
	s.await(tab, "#connection", "Live")
	s.Expect(tab.Text("#disconnected")).To(BeEmpty())
	data := s.Guarded("data")
	s.Eventually(func() Result { return s.Bob.Delete(data) }).Should(BeHeld())
	s.await(tab, "#needs-me", "Deleting ConfigMap $NS/data")

	console.Kill()
	s.await(tab, "#disconnected", "The console does not answer", "interlock ui")
}
