// Package consolecmd has the commands that serve the console: ui on the user's machine, and console in a cluster.
package consolecmd

import (
	"context"
	"fmt"
	"html"
	"io"
	"net"
	"net/url"
	"os"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/console"
)

func UI(a *cmdutil.App) *cobra.Command {
	var (
		port      uint16
		noBrowser bool
	)
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open the console, with your kubeconfig",
		Long: `Serve the console on 127.0.0.1 until Ctrl-C, print its URL, and open it in your browser.

It acts with your kubeconfig. The URL has a token for this launch: whoever on this machine has it can act as you.`,
		Example:           a.Examples("ui", "ui -n shop --port 8080 --no-browser"),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              cmdutil.Action(func(ctx context.Context, _ []string) error { return runUI(ctx, a, port, !noBrowser) }),
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "The port to listen on; by default any that is free")
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "Only print the URL")
	return cmd
}

func runUI(ctx context.Context, a *cmdutil.App, port uint16, open bool) error {
	a.SetUpLogs()
	config, err := a.RESTConfig()
	if err != nil {
		return err
	}
	namespace, fromFlag, err := a.Connection.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return cmdutil.Usagef("reading the kubeconfig: %w", err)
	}
	handler, path, err := console.OnLoopback(ctx, config, namespace)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("%w; choose another --port, or leave it out", err)
	}
	address := "http://" + listener.Addr().String() + path
	if fromFlag {
		address += "?" + url.Values{"namespace": {namespace}}.Encode()
	}
	a.Resultf("%s", address)
	a.Notef("The console runs until Ctrl-C.")
	if open {
		page, err := redirectFile(address)
		defer os.Remove(page)
		go func() { // some browsers return only when they are closed
			browser.Stdout, browser.Stderr = io.Discard, io.Discard
			if err != nil || browser.OpenFile(page) != nil {
				a.Notef("No browser could be started. Open the URL yourself.")
			}
		}()
	}
	return console.Serve(ctx, listener, handler)
}

// redirectFile writes a page that only the user can read. A browser's arguments, and so the URL, are visible to all users.
func redirectFile(address string) (string, error) {
	file, err := os.CreateTemp("", "interlock-ui-*.html")
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = fmt.Fprintf(file, `<!DOCTYPE html><meta http-equiv="refresh" content="0; url=%s">`, html.EscapeString(address))
	return file.Name(), err
}
