package operator

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
)

func TestOptions(t *testing.T) {
	for args, want := range map[string]struct {
		host    string
		port    int
		problem string
	}{
		"--webhook-url https://localhost:9443":                               {host: "localhost", port: 9443},
		"--webhook-url https://[::1]:9443/":                                  {host: "::1", port: 9443},
		"--webhook-url https://hooks.example.com":                            {host: "hooks.example.com", port: 443},
		"--webhook-url https://hooks.example.com --webhook-bind-address :80": {port: 80},
		"":                                      {problem: "--webhook-url is required"},
		"--webhook-url http://localhost:9443":   {problem: "must have the form https://HOST:PORT"},
		"--webhook-url localhost:9443":          {problem: "must have the form"},
		"--webhook-url https://localhost:1/sub": {problem: "must have the form"},
		"--webhook-url https://me@localhost:1":  {problem: "must have the form"},
		"--webhook-url https://localhost:0":     {problem: "a port from 1 to 65535"},
		"--webhook-url https://localhost:1 --webhook-bind-address 9443": {problem: "must give HOST:PORT"},
		"--webhook-url https://localhost:1 --exempt-namespaces kube-*":  {problem: "is not a namespace name"},
		"--webhook-url https://localhost:1 --certificate-lifetime 1s":   {problem: "must be at least 10s"},
	} {
		t.Run(args, func(t *testing.T) {
			g, flags := NewWithT(t), pflag.NewFlagSet("", pflag.ContinueOnError)
			var o Options
			o.AddFlags(flags)
			g.Expect(flags.Parse(strings.Fields(args))).To(Succeed())
			if want.problem != "" {
				g.Expect(o.Validate()).To(MatchError(ContainSubstring(want.problem)))
				return
			}
			g.Expect(o.Validate()).To(Succeed())
			got, _ := o.endpoint()
			g.Expect(got.host).To(Equal(want.host))
			g.Expect(got.port).To(Equal(want.port))
		})
	}
}
