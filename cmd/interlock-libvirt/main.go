// Interlock-libvirt is a machine driver whose instances are libvirt domains.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"interlock.dev/interlock/internal/machines/libvirt"
)

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	os.Exit(libvirt.Main(ctx, os.Args[1:], os.Stderr))
}
