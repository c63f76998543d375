// Command noexec runs a program that may start no process. `make unit` gives it to `go test -exec`, so a test that
// lacks its level fails there with "fork/exec: operation not permitted".
package main

import (
	"log"
	"os"
	"runtime"
	"syscall"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: noexec PROGRAM [ARGUMENT...]")
	}
	runtime.LockOSThread() // the restriction is on this thread, so it must be the one that becomes the program
	if err := forbidProcesses(); err != nil {
		log.Fatalf("forbidding new processes: %v", err)
	}
	log.Fatalf("running %s: %v", os.Args[1], syscall.Exec(os.Args[1], os.Args[1:], os.Environ()))
}
