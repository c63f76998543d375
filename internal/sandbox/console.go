package sandbox

import (
	"context"
	"errors"
	"net"
	"os"
	"regexp"
)

// Console is a running `interlock ui` or `interlock console`.
type Console struct {
	URL     string
	process *process
}

// StartUI runs `interlock ui` as the identity, until Kill or the end of the cluster.
func (id *Identity) StartUI(ctx context.Context) (*Console, error) {
	address, err := id.cluster.ReserveAddress()
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(address)
	return id.startConsole(ctx, "ui-"+port, regexp.MustCompile(`(?m)^(http://\S+)\n`), "ui", "--no-browser", "--port", port)
}

// StartConsole runs `interlock console` against the cluster. args must have the command and its URL, and name the issuer.
func (c *Cluster) StartConsole(ctx context.Context, address string, args ...string) (*Console, error) {
	_, port, _ := net.SplitHostPort(address)
	return c.startConsole(ctx, "console-"+port, regexp.MustCompile(`console for (\S+) listens`),
		append(args, "--bind-address", address, "--api-server", c.url, "--api-server-ca-file", c.path("ca.crt"))...)
}

func (id *Identity) startConsole(ctx context.Context, name string, printedURL *regexp.Regexp, args ...string) (*Console, error) {
	path, err := id.cluster.interlockBinary(ctx)
	if err == nil {
		path, err = id.cluster.tether.wrap(path)
	}
	if err != nil {
		return nil, err
	}
	console := &Console{}
	if console.process, err = id.cluster.run(name, path, id.Env(), args...); err != nil {
		return nil, err
	}
	return console, console.process.await(ctx, func(context.Context) error {
		output, err := os.ReadFile(console.process.log)
		found := printedURL.FindSubmatch(output)
		if found == nil {
			return errors.Join(err, errors.New("it has not printed its URL"))
		}
		console.URL = string(found[1])
		return nil
	})
}

// Kill sends SIGKILL and waits until the process is gone.
func (c *Console) Kill() { c.process.kill() }
