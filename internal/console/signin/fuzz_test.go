package signin

import (
	"net/url"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func FuzzASignInEndsOnTheConsole(f *testing.F) {
	for _, next := range []string{"/runs/a?namespace=shop", "//example.com", `/\example.com`, "/\t/example.com", "https://example.com", ""} {
		f.Add(next)
	}
	f.Fuzz(func(t *testing.T, next string) {
		// A browser drops tabs and line ends, and takes a backslash for a slash. It does not mind a stray percent sign.
		asBrowser := strings.NewReplacer("\t", "", "\r", "", "\n", "", `\`, "/", "%", "%25").Replace(orHome(next))
		console := &url.URL{Scheme: "https", Host: "console.invalid", Path: CallbackPath}
		NewWithT(t).Expect(console.Parse(asBrowser)).To(And(HaveField("Scheme", "https"), HaveField("Host", console.Host)))
	})
}
