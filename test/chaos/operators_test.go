package chaos

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/chaos/check"
)

// operators are the replicas, each with a goroutine that restarts it as a kubelet would. A leader exits by itself
// when it cannot renew its lease.
type operators struct {
	*world
	// kills takes orders for each replica, while it runs.
	kills []chan order
	// links has each replica's way to the API server.
	links            []*link
	outages, cutoffs []check.Period
	stop             func()
}

type order struct {
	dead    *sync.WaitGroup
	restart context.Context
}

func startOperators(w *world) *operators {
	g := NewWithT(w.t)
	var links []*link
	argsOfNext := func() []string {
		l := startLink(w.t, strings.TrimPrefix(w.Config.Host, "https://"))
		links = append(links, l)
		return []string{"-v", "4", "--local-hook-hosts", "127.0.0.1", "--server", "https://" + l.Addr().String()}
	}
	first, err := w.StartOperator(w.ctx, argsOfNext()...)
	g.Expect(err).NotTo(HaveOccurred())
	all := []*sandbox.Operator{first}
	if *replicas > 1 {
		first.Args = append(first.Args, "--leader-elect")
		service, err := first.StartService(w.ctx)
		g.Expect(err).NotTo(HaveOccurred())
		for range *replicas - 1 {
			replica, err := first.StartReplica(w.ctx, append(argsOfNext(), "--leader-elect")...)
			g.Expect(err).NotTo(HaveOccurred())
			service.Add(replica)
			all = append(all, replica)
		}
	}
	for _, l := range links {
		g.Expect(l.inUse()).To(BeTrue(), "an operator has another way to the API server")
	}

	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	o := &operators{world: w, links: links, stop: func() { cancel(); running.Wait() }}
	w.t.Cleanup(o.stop)
	for _, replica := range all {
		kills := make(chan order)
		o.kills = append(o.kills, kills)
		running.Go(func() { o.supervise(ctx, replica, kills) })
	}
	return o
}

func (o *operators) supervise(ctx context.Context, replica *sandbox.Operator, kills <-chan order) {
	defer replica.Kill()
	for {
		select {
		case <-ctx.Done():
			return
		case <-replica.Exited():
			lines := strings.Split(strings.TrimSpace(replica.Log()), "\n")
			o.logf("an operator has exited: %.200s", lines[len(lines)-1])
			if *replicas == 1 {
				o.t.Error("An operator with no lease to lose must outlast every fault")
			}
		case order := <-kills:
			replica.Kill()
			order.dead.Done()
			<-order.restart.Done()
		}
		// It cannot start without the API server, or without its rights.
		for replica.Start(ctx) != nil && pause(ctx, time.Second) {
		}
	}
}

// kill keeps replicas dead for a while.
func (o *operators) kill(down time.Duration, replicas ...chan order) {
	restart, release := context.WithCancel(o.ctx)
	defer release()
	var dead sync.WaitGroup
	for _, kills := range replicas {
		dead.Add(1)
		select {
		case kills <- order{&dead, restart}:
		case <-o.ctx.Done():
			return
		}
	}
	dead.Wait()
	from := time.Now()
	pause(o.ctx, down)
	if len(replicas) == len(o.kills) {
		o.outages = append(o.outages, check.Period{From: from, To: time.Now()})
	}
}

func (o *operators) log() string {
	var all strings.Builder
	files, _ := filepath.Glob(filepath.Join(o.Dir, "operator-*.log"))
	NewWithT(o.t).Expect(files).NotTo(BeEmpty())
	for _, file := range files {
		content, err := os.ReadFile(file)
		NewWithT(o.t).Expect(err).NotTo(HaveOccurred())
		all.Write(content)
	}
	return all.String()
}
