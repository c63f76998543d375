//go:build !race

package script

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/test/level"
)

// The test runs itself in another process, where nothing but the kernel watches the allocation.
func TestTheKernelRefusesAHugeAllocation(t *testing.T) {
	const sizeVariable = "INTERLOCK_TEST_ALLOCATE"
	g := NewWithT(t)
	if size, err := strconv.Atoi(os.Getenv(sizeVariable)); err == nil {
		g.Expect(limitAllocation()).To(Succeed())
		runtime.KeepAlive(make([]byte, size))
		return
	}
	level.Require(t, level.Integration)
	allocate := func(size int) (string, error) {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = []string{oneArena, sizeVariable + "=" + strconv.Itoa(size)}
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	g.Expect(allocate(memoryLimit)).To(ContainSubstring("PASS"))
	output, err := allocate(3 * memoryLimit)
	g.Expect(err).To(HaveField("ExitCode()", exitOutOfMemory))
	g.Expect(output).To(ContainSubstring("cannot allocate %d-byte block", 3*memoryLimit), "it is that allocation that fails, and not a later one")
}
