// Package browser drives Chromium, for the console's tests and benchmarks.
package browser

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"interlock.dev/interlock/test/level"
)

// Browser is one Chromium. It can reach only this machine.
type Browser struct {
	rod      *rod.Browser
	launcher *launcher.Launcher
}

// Start takes chromium from the PATH.
func Start() (*Browser, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, fmt.Errorf("%w; install it, as with `apt-get install chromium`", err)
	}
	// Chromium has no sandbox for root. Leakless would run a program that the library brings along.
	l := launcher.New().Bin(path).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost").
		Set("no-proxy-server").Set("disable-component-update").Set("disable-quic").Set("disable-gpu").Set("hide-scrollbars")
	address, err := l.Launch()
	if err != nil {
		return nil, err
	}
	b := &Browser{rod.New().ControlURL(address).NoDefaultDevice(), l}
	if err := b.rod.Connect(); err != nil {
		return nil, err
	}
	return b, b.rod.IgnoreCertErrors(true) // the tests' servers sign their own
}

func (b *Browser) Stop() {
	b.launcher.Kill()
	b.launcher.Cleanup()
}

// Tab has cookies of its own. Its methods stop the test on an error.
type Tab struct {
	t    testing.TB
	page *rod.Page

	mu     sync.Mutex
	faults []error
}

// Open returns a tab that has loaded url. The test fails if a page's script throws, or its content security policy refuses something.
func (b *Browser) Open(t testing.TB, url string) *Tab {
	t.Helper()
	tab := &Tab{t: t}
	profile, err := b.rod.Incognito()
	tab.must(err)
	tab.page, err = profile.Page(proto.TargetCreateTarget{})
	tab.must(err)
	go tab.page.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { tab.fault(e.ExceptionDetails.Exception.Description) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Source == proto.LogLogEntrySourceSecurity {
				tab.fault(e.Entry.Text)
			}
		})()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("The last page said:\n%.3000s", tab.Text("body"))
		}
		_ = profile.Close()
		tab.mu.Lock()
		defer tab.mu.Unlock()
		if err := errors.Join(tab.faults...); err != nil {
			t.Errorf("the browser has reported: %v", err)
		}
	})
	tab.must(proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(tab.page))
	tab.Emulate(1280, 800, "light")
	tab.Go(url)
	return tab
}

func (tab *Tab) fault(text string) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	tab.faults = append(tab.faults, errors.New(text))
}

func (tab *Tab) must(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

func (tab *Tab) timed() *rod.Page { return tab.page.Timeout(level.Timeout) }

// Emulate sets the size of the screen, and the theme: light or dark.
func (tab *Tab) Emulate(width, height int, theme string) {
	tab.t.Helper()
	tab.must(tab.page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: 1}))
	tab.must(proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: theme}}}.Call(tab.page))
}

// Go loads url.
func (tab *Tab) Go(url string) {
	tab.t.Helper()
	tab.loads(func() error { return tab.timed().Navigate(url) })
}

func (tab *Tab) loads(action func() error) {
	tab.t.Helper()
	loaded := tab.timed().WaitEvent(&proto.PageLoadEventFired{})
	tab.must(action())
	loaded()
}

// Eval returns the result of a function in JavaScript as text, or else the error. So it can be polled while pages change.
func (tab *Tab) Eval(function string, args ...any) string {
	result, err := tab.timed().Eval(function, args...)
	if err != nil {
		return err.Error()
	}
	return result.Value.Str()
}

// Text is what the elements that match selector show, with one space for any run of them.
func (tab *Tab) Text(selector string) string {
	shown := tab.Eval(`s => [...document.querySelectorAll(s)].filter(e => e.checkVisibility()).map(e => e.innerText).join(" ")`, selector)
	return strings.Join(strings.Fields(shown), " ")
}

func (tab *Tab) URL() string { return tab.Eval(`() => location.href`) }

// Click waits for an element, and clicks it with the mouse.
func (tab *Tab) Click(selector string) {
	tab.t.Helper()
	tab.must(tab.click(selector))
}

func (tab *Tab) click(selector string) error {
	element, err := tab.timed().Element(selector)
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", selector, err)
	}
	return element.Click(proto.InputMouseButtonLeft, 1)
}

// Follow is Click for a link or a button that loads a page.
func (tab *Tab) Follow(selector string) {
	tab.t.Helper()
	tab.loads(func() error { return tab.click(selector) })
}

// Fill replaces the content of a field.
func (tab *Tab) Fill(selector, text string) {
	tab.t.Helper()
	element, err := tab.timed().Element(selector)
	tab.must(err)
	tab.must(errors.Join(element.SelectAllText(), element.Input(text)))
}

// TabTo presses Tab until an element that matches selector has the focus.
func (tab *Tab) TabTo(selector string) {
	tab.t.Helper()
	for range 50 {
		tab.must(tab.page.Keyboard.Type(input.Tab))
		if tab.Eval(`s => document.activeElement.matches(s)`, selector) == "true" {
			return
		}
	}
	tab.t.Fatalf("the keyboard does not reach %s", selector)
}

// Type adds text to the field that has the focus.
func (tab *Tab) Type(text string) {
	tab.t.Helper()
	tab.must(tab.page.InsertText(text))
}

// Enter presses that key, and waits for the page that it loads.
func (tab *Tab) Enter() {
	tab.t.Helper()
	tab.loads(func() error { return tab.page.Keyboard.Type(input.Enter) })
}

// Cookies returns the names and values of those that go with the page's requests.
func (tab *Tab) Cookies() map[string]string {
	tab.t.Helper()
	cookies, err := tab.page.Cookies(nil)
	tab.must(err)
	values := map[string]string{}
	for _, cookie := range cookies {
		values[cookie.Name] = cookie.Value
	}
	return values
}

// Screenshot saves the whole page as a PNG.
func (tab *Tab) Screenshot(path string) {
	tab.t.Helper()
	image, err := tab.timed().Screenshot(true, nil)
	tab.must(err)
	tab.must(os.WriteFile(path, image, 0o644))
}
