package text

import (
	"os/exec"
	"testing"
	"time"

	"interlock.dev/interlock/test/level"
)

func TestClip(t *testing.T) {
	for name, tc := range map[string]struct{ in, want string }{
		"keeps plain text":            {"disk füll", "disk füll"},
		"joins lines":                 {" a\r\n\tb\n", "a b"},
		"disarms escape sequences":    {"\x1b[2Jok\u009b", "[2Jok"},
		"drops direction overrides":   {"a\u202eb", "a b"},
		"replaces invalid bytes":      {"a\xffb", "a?b"},
		"keeps text at the limit":     {"0123456789", "0123456789"},
		"marks a cut":                 {"0123456789a", "0123456..."},
		"never cuts inside character": {"012345äöüß", "012345..."},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Clip(tc.in, 10); got != tc.want {
				t.Errorf("Clip(%q) = %q, want %q", tc.in, got, tc.want)
			}
		})
	}
}

func TestDurationIsSpelledAsInAManifest(t *testing.T) {
	for _, want := range []string{"1s", "10s", "1.5s", "1m30s", "10m", "1h10m", "24h", "1h0m5s"} {
		d, err := time.ParseDuration(want)
		if got := Duration(d); err != nil || got != want {
			t.Errorf("Duration(%s) = %q, %v", want, got, err)
		}
	}
}

func TestShellWordReachesAShellUnchanged(t *testing.T) {
	level.Require(t, level.Integration)
	for _, want := range []string{"deployment.apps/web", "", "a b", "it's", "$(id)", "`id`", "a;b", "*", "~", "a\nb", "A=b"} {
		if got, err := exec.Command("/bin/sh", "-c", "printf '%s|' "+ShellWord(want)).Output(); err != nil || string(got) != want+"|" {
			t.Errorf("ShellWord(%q) arrived as %q, %v", want, got, err)
		}
	}
}
