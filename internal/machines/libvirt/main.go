package libvirt

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"interlock.dev/interlock/pkg/machine"
)

const (
	callTimeout   = time.Minute
	shutdownGrace = 10 * time.Second
)

type options struct {
	config
	listen, secretFile, certFile, keyFile string
}

func (o *options) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("interlock-libvirt", pflag.ContinueOnError)
	f.StringVar(&o.listen, "listen", "127.0.0.1:9480", "the address to serve on")
	f.StringVar(&o.secretFile, "secret-file", "", "a file with the secret that calls are signed with (required)")
	f.StringVar(&o.certFile, "tls-cert-file", "", "serve HTTPS with this PEM certificate")
	f.StringVar(&o.keyFile, "tls-key-file", "", "the certificate's key")
	f.StringVar(&o.socket, "socket", "/var/run/libvirt/libvirt-sock", "libvirtd's socket")
	f.StringVar(&o.uri, "uri", "qemu:///system", "the hypervisor behind that socket")
	f.StringVar(&o.pool, "pool", "default", "the storage pool that has the images, and gets the instances' volumes")
	f.StringSliceVar(&o.images, "image", nil, "a volume in the pool that machines may start from; the first is the default (required)")
	f.StringSliceVar(&o.networks, "network", nil, "a libvirt network that machines may join; the first is the default")
	f.UintVar(&o.max.CPUs, "max-cpus", 8, "the most CPUs of one machine")
	f.UintVar(&o.max.MemoryMiB, "max-memory-mib", 16384, "the most memory of one machine")
	f.UintVar(&o.max.DiskGiB, "max-disk-gib", 200, "the largest disk that a machine may ask for")
	f.BoolVar(&o.emulate, "emulate", false, "emulate the CPU in software, where there is no KVM")
	return f
}

// Main serves until ctx ends, and returns the exit code: 1 for a failure, and 2 for bad usage.
func Main(ctx context.Context, args []string, stderr io.Writer) int {
	var o options
	flags, logger := o.flags(), log.New(stderr, "", 0)
	flags.SetOutput(stderr)
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	if err == nil {
		err = o.check(flags.Args())
	}
	if err != nil {
		logger.Printf("error: %v\nSee 'interlock-libvirt --help'.", err)
		return 2
	}
	if err := o.serve(ctx, logger); err != nil {
		logger.Printf("error: %v", err)
		return 1
	}
	return 0
}

func (o *options) check(args []string) error {
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q; repeat a flag to give it several values", args[0])
	case o.secretFile == "":
		return errors.New("--secret-file is required, or anyone who reaches the driver could delete domains")
	case len(o.images) == 0 || slices.Contains(o.images, ""):
		return errors.New("--image must name a volume in the pool")
	case (o.certFile == "") != (o.keyFile == ""):
		return errors.New("--tls-cert-file and --tls-key-file go together")
	case o.listen == "":
		return errors.New("--listen must be a host and a port")
	case o.max.CPUs < 1 || o.max.MemoryMiB < minMemoryMiB || o.max.DiskGiB > 1<<20:
		return fmt.Errorf("--max-cpus must be at least 1, --max-memory-mib at least %d, and --max-disk-gib at most %d", minMemoryMiB, 1<<20)
	}
	return nil
}

func (o *options) serve(ctx context.Context, logger *log.Logger) error {
	d := newDriver(o.config)
	secret, err := os.ReadFile(o.secretFile)
	if err != nil {
		return fmt.Errorf("--secret-file: %w", err)
	}
	if len(secret) == 0 {
		return fmt.Errorf("--secret-file: %s is empty; it must hold whsec_ followed by the signing key in base64", o.secretFile)
	}
	handler, err := machine.NewHandler(d, string(secret))
	if err != nil {
		return fmt.Errorf("--secret-file: %s: %w", o.secretFile, err)
	}
	listener, scheme, err := o.listener()
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := d.checkImages(ctx); err != nil {
		return err
	}
	if scheme == "http" && !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		logger.Print("warning: bootstrap data will cross the network in the clear; set --tls-cert-file and --tls-key-file")
	}
	server := &http.Server{
		Handler:     http.TimeoutHandler(handler, callTimeout, `{"error":"libvirtd did not answer in time"}`),
		ReadTimeout: callTimeout,
		ErrorLog:    logger,
	}
	defer server.Close()
	logger.Printf("serving %s on %s://%s", o.uri, scheme, listener.Addr())
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(grace) // a call that is cut off will be repeated
	return nil
}

func (o *options) listener() (_ net.Listener, scheme string, _ error) {
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return nil, "", fmt.Errorf("--listen: %w", err)
	}
	if o.certFile == "" {
		return listener, "http", nil
	}
	pair, err := tls.LoadX509KeyPair(o.certFile, o.keyFile)
	if err != nil {
		listener.Close()
		return nil, "", fmt.Errorf("--tls-cert-file and --tls-key-file: %w", err)
	}
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}}), "https", nil
}

// checkImages shows a wrong flag to the administrator, and not later to a tenant.
func (d *driver) checkImages(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	h, err := d.connect(ctx)
	if err != nil {
		return err
	}
	defer h.close()
	pool, err := h.openPool(d.pool)
	if err != nil {
		return err
	}
	for _, name := range d.images {
		if _, err := pool.image(name); err != nil {
			return err
		}
	}
	return nil
}
