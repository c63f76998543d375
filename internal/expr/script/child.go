package script

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	kjson "sigs.k8s.io/json"
)

const (
	childVariable = "INTERLOCK_STARLARK_CHILD"
	resultMark    = "result "
	memoryLimit   = 256 << 20
	// exitOutOfMemory is what Go's runtime exits with when the kernel refuses it memory.
	exitOutOfMemory = 2
)

// Any program that links this package can be its own child, with no call in its main function.
func init() {
	if os.Getenv(childVariable) != "" {
		os.Exit(serve())
	}
}

// serve answers requests until the parent closes the pipe, or dies.
func serve() int {
	debug.SetMemoryLimit(memoryLimit / 2) // collect garbage well before it counts against the script
	if err := limitAllocation(); err != nil {
		return 1
	}
	for requests := bufio.NewReader(os.Stdin); ; {
		line, err := requests.ReadBytes('\n')
		if err != nil {
			return 0
		}
		ctx, cancel := context.WithCancel(context.Background())
		go watch(ctx)
		var r request
		// This decoder keeps integers apart from floats, as the parent has them.
		if err := kjson.UnmarshalCaseSensitivePreserveInts(line, &r); err != nil {
			cancel()
			return 1
		}
		result, _ := InProcess{}.Run(ctx, r.Script, r.Args...) // only ctx can make it fail
		cancel()
		if hasMappedTooMuch() {
			return exitOutOfMemory
		}
		answer, err := json.Marshal(result)
		if err != nil {
			return 1
		}
		fmt.Printf("%s%s\n", resultMark, answer)
	}
}

// hasMappedTooMuch catches a call whose one large allocation watch has missed, where limitAllocation sets no limit.
func hasMappedTooMuch() bool {
	mapped := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(mapped)
	return mapped[0].Value.Uint64() > 2*memoryLimit
}

// watch ends the process if a call uses too much memory, or outlives a parent that would have stopped it.
func watch(ctx context.Context) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for orphaned, tick := time.After(2*timeLimit), time.Tick(5*time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-orphaned:
			os.Exit(1)
		case <-tick:
			metrics.Read(heap)
			if heap[0].Value.Uint64()+heap[1].Value.Uint64() > memoryLimit {
				os.Exit(exitOutOfMemory)
			}
		}
	}
}
