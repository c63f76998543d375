// Interlock is lifecycle control for Kubernetes objects: the command line, and the operator.
package main

import (
	"os"

	"interlock.dev/interlock/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
