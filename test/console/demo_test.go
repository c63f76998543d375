package console

import (
	"bufio"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/browser"
)

var screenshots = flag.String("screenshots", "", "a directory in which to save every page of the demo")

func TestDemoHasSomethingOnEveryPageAtEveryWidth(t *testing.T) {
	s := shared(t)
	program, err := sandbox.Interlock(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	var log strings.Builder
	demo := exec.CommandContext(t.Context(), program, "demo", "--ui")
	demo.Stderr = &log
	printed, err := demo.StdoutPipe()
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(demo.Start()).To(Succeed())
	urls := map[string]string{}
	for lines := bufio.NewScanner(printed); len(urls) < 3 && lines.Scan(); {
		words := strings.Fields(lines.Text())
		urls[words[0]] = words[1]
	}
	if len(urls) < 3 {
		t.Fatalf("the demo has ended with %v:\n%s", demo.Wait(), &log)
	}

	look := func(tab *browser.Tab, name string, texts ...string) {
		t.Helper()
		s.await(tab, "main", texts...)
		backgrounds := map[string]bool{}
		for _, screen := range []struct {
			name, theme string
			width       int
		}{{"-phone", "light", 360}, {"-dark", "dark", 1200}, {"", "light", 1200}} {
			tab.Emulate(screen.width, 640, screen.theme)
			s.Expect(tab.Eval(`() => document.documentElement.scrollWidth <= innerWidth`)).To(Equal("true"), "page %s%s is wider than the screen", name, screen.name)
			backgrounds[tab.Eval(`() => getComputedStyle(document.body).backgroundColor`)] = true
			if *screenshots != "" {
				tab.Screenshot(filepath.Join(*screenshots, name+screen.name+".png"))
			}
		}
		s.Expect(backgrounds).To(HaveLen(2))
	}
	tab := chromium.Open(t, urls["admin"])
	look(tab, "waiting", "Needs you 3", "from 2 people", "Deleting PersistentVolumeClaim shop/orders")
	tab.Go(urls["admin"] + "history")
	look(tab, "history", "tested on staging", "Granting Waiver")
	tab.Go(urls["admin"] + "hooks")
	look(tab, "hooks", "Waivers in force", "office-hours Ready", "audit")
	tab.Go(urls["developer"])
	look(tab, "waiting-requester", "Nothing needs you", "Waiting for others 2")
	tab.Follow(`nav a[href*="/objects"]`)
	look(tab, "objects", "Deployment web", "until the nodes")
	tab.Follow("#pauses a")
	look(tab, "object", "Paused by developer", "Pod search-", "Resume")
	tab.Go(urls["reviewer"] + "?namespace=billing")
	look(tab, "forbidden", "You may not see this")
	tab.Go(urls["reviewer"])
	tab.Follow(`a[id^="run-release-web"]`)
	s.await(tab, "#connection", "Live")
	look(tab, "run", "the new checkout", "Update Deployment shop/web", "Approve")
	tab.Follow("button.approve")
	look(tab, "run-passed", "may go on")

	s.Expect(demo.Process.Signal(os.Interrupt)).To(Succeed())
	s.Expect(demo.Wait()).To(Succeed())
}
