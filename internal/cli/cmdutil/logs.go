package cmdutil

import (
	"context"
	"flag"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/internal/kube"
)

// SetUpLogs silences Kubernetes' libraries, unless -v asks for their logs. They log errors that they also return, or retry.
func (a *App) SetUpLogs() {
	log.SetLogger(logr.Discard())
	if a.verbosity == 0 {
		klog.SetLogger(logr.Discard())
		return
	}
	var flags flag.FlagSet
	klog.InitFlags(&flags)
	_ = flags.Set("v", strconv.Itoa(int(a.verbosity))) // it is a number
}

// serverWarnings prints each warning once, however many objects cause it.
type serverWarnings struct {
	app      *App
	printed  sync.Map
	count    atomic.Int32
	asErrors bool
}

func (w *serverWarnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, message string) {
	if _, again := w.printed.LoadOrStore(message, nil); !again {
		w.count.Add(1)
		w.app.Warnf("%s", message)
	}
}

// wantedWarnings passes on only those about what the user has named. A search of every kind would list the deprecated ones.
type wantedWarnings struct{ *serverWarnings }

func (w wantedWarnings) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, message string) {
	if kube.WantsWarnings(ctx) {
		w.serverWarnings.HandleWarningHeaderWithContext(ctx, code, agent, message)
	}
}
