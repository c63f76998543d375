// Package level sorts tests into three levels. A unit test starts no process, and needs no mark. Any other test names
// its level, and the Makefile finds the packages of a level by those names.
//
// A plain `go test` runs every level. With -short it runs only unit tests. With INTERLOCK_TEST_LEVEL set to
// integration or e2e, it leaves out the other of the two.
package level

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"
)

// Level is what a test needs beyond its own process.
type Level string

const (
	// Integration tests may start a control plane and short commands. The code under test runs in the test's process.
	Integration Level = "integration"
	// E2E tests run Interlock's own binaries, kill them, or need several clusters or programs that must be built.
	E2E Level = "e2e"
)

// Timeout is the default limit of Eventually. A longer wait states its own, and names the delay in the product that needs it.
const Timeout = 30 * time.Second

const variable = "INTERLOCK_TEST_LEVEL"

// Require skips the test unless its level is selected.
func Require(t testing.TB, l Level) {
	t.Helper()
	if !Selected(l) {
		t.Skipf("the level %s is not selected", l)
	}
}

// Selected is for a TestMain whose tests all have one level.
func Selected(l Level) bool {
	if !flag.Parsed() {
		flag.Parse()
	}
	only := Level(os.Getenv(variable))
	if only != "" && only != Integration && only != E2E {
		panic(fmt.Sprintf("%s is %q: set it to %s or %s, or leave it unset", variable, only, Integration, E2E))
	}
	return !testing.Short() && (only == "" || only == l)
}
