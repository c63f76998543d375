// Package cmdutil is what all commands share: the connection, common flags, output and exit codes.
package cmdutil

import (
	"cmp"
	"strings"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// App is what all commands share.
type App struct {
	genericiooptions.IOStreams
	// Name is "interlock" or "kubectl interlock", for the commands that messages suggest.
	Name       string
	Connection *genericclioptions.ConfigFlags

	verbosity uint8
	warnings  serverWarnings
}

func NewApp(streams genericiooptions.IOStreams) *App {
	a := &App{IOStreams: streams, Name: "interlock", Connection: genericclioptions.NewConfigFlags(true).WithDeprecatedPasswordFlag()}
	a.warnings.app = a
	return a
}

// ForOtherCluster returns an App that connects to a second cluster. Of a's connection flags, only --kubeconfig,
// --request-timeout and -v apply there. An empty kubeconfig stands for a's, and an empty context for the current one.
func (a *App) ForOtherCluster(kubeconfig, context string) *App {
	other := NewApp(a.IOStreams)
	other.Name, other.verbosity = a.Name, a.verbosity
	other.Connection.KubeConfig, other.Connection.Context = new(cmp.Or(kubeconfig, *a.Connection.KubeConfig)), &context
	other.Connection.Timeout = a.Connection.Timeout
	return other
}

// Examples formats command lines for a command's help.
func (a *App) Examples(lines ...string) string {
	prefix := "  " + a.Name + " "
	return prefix + strings.Join(lines, "\n"+prefix)
}
