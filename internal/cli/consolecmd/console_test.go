package consolecmd

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"interlock.dev/interlock/internal/cli/cmdutil"
)

func TestAnEmptyFileIsNotTakenForNone(t *testing.T) {
	g, empty := NewWithT(t), filepath.Join(t.TempDir(), "empty")
	g.Expect(os.WriteFile(empty, nil, 0o600)).To(Succeed())
	for _, flag := range []string{"--client-secret-file", "--issuer-ca-file", "--api-server-ca-file"} {
		cmd := Console(cmdutil.NewApp(genericiooptions.NewTestIOStreamsDiscard()))
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		// With this address, the command ends even if it takes the file.
		cmd.SetArgs([]string{"--url=https://console.invalid", "--issuer=https://issuer.invalid", "--client-id=c", "--bind-address=none", flag, empty})
		g.Expect(cmd.ExecuteContext(t.Context())).To(MatchError(flag + ": " + empty + " is empty; check what wrote it"))
	}
}
