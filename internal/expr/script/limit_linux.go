//go:build !race

package script

import (
	"fmt"
	"os"
	"syscall"
)

// limitAllocation has the kernel refuse a huge allocation, which could be filled before watch looks again.
// It limits the address space, since Go reserves that first, and a limit of data would apply only from the next allocation on.
// Go has reserved much for its own use by now, so the limit counts from there.
func limitAllocation() error {
	sizes, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(sizes), &pages); err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, pages*uint64(os.Getpagesize())+2*memoryLimit)
	return syscall.Setrlimit(syscall.RLIMIT_AS, &limit)
}
