package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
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

func TestTheBrowserIsOpenedWithNoTokenInItsArguments(t *testing.T) {
	s, dir := shared(t), t.TempDir()
	for _, opener := range []string{"xdg-open", "open"} {
		s.Expect(os.WriteFile(filepath.Join(dir, opener), []byte("#!/bin/sh\nprintf %s \"$*\" >"+dir+"/opened"), 0o700)).To(Succeed())
	}
	ui := s.Identities["carol"].Interlock(t.Context(), "ui", "-n", s.NS)
	ui.Env = append(ui.Env, "PATH="+dir)
	s.Expect(ui.Start()).To(Succeed())
	var opened []byte
	s.Eventually(func() []byte { opened, _ = os.ReadFile(filepath.Join(dir, "opened")); return opened }).Should(HavePrefix("file://"))
	file := strings.TrimPrefix(string(opened), "file://")
	s.Expect(os.Stat(file)).To(HaveField("Mode()", os.FileMode(0o600)))

	tab := chromium.Open(t, string(opened))
	s.await(tab, "main", "Nothing is waiting")
	// A page that is slow to come says that it is loading.
	s.Expect(tab.Eval(`() => {
		addEventListener("click", event => event.preventDefault());
		document.querySelector("nav a").click();
		return getComputedStyle(document.body, "::after").content;
	}`)).To(ContainSubstring("Loading"))

	s.Expect(ui.Process.Signal(os.Interrupt)).To(Succeed())
	s.Expect(ui.Wait()).To(Succeed())
	s.Expect(file).NotTo(BeAnExistingFile())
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
