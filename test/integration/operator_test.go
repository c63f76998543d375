package integration

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/onsi/gomega/gbytes"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/internal/operator"
	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

// inProcess is the operator. A process has room for one, since the names of controllers and metrics are global.
type inProcess struct {
	WebhookURL, MetricsAddress string

	cluster *ControlPlane
	account *sandbox.Identity
	clock   offsetClock
	log     *gbytes.Buffer
	// history gets every transition.
	history *Inbox
}

// Log returns all that the operator has written so far.
func (o *inProcess) Log() string { return string(o.log.Contents()) }

// startOperator waits until the operator is ready. It runs until the process ends.
func startOperator(c *ControlPlane) (*inProcess, error) {
	ctx := context.Background()
	account, err := c.InstallOperatorRBAC(ctx)
	if err != nil {
		return nil, err
	}
	addresses, err := sandbox.NewOperator(account)
	if err != nil {
		return nil, err
	}
	o := &inProcess{WebhookURL: "https://" + addresses.WebhookAddress, MetricsAddress: addresses.MetricsAddress, cluster: c, account: account, log: gbytes.NewBuffer()}

	var options operator.Options
	options.AddFlags(new(pflag.FlagSet)) // for the defaults
	options.Clock, options.InstallCRDs, options.PipelineUsers = &o.clock, true, []string{PipelineName}
	o.history, _ = NewInbox() // it lasts as long as the operator
	options.HistoryURL, options.RunURL = o.history.URL, "https://console.example.com/runs/{namespace}/{name}"
	options.LocalHookHosts = []string{"127.0.0.1"}
	options.WebhookURL, options.MetricsBindAddress, options.HealthBindAddress = o.WebhookURL, o.MetricsAddress, addresses.HealthAddress
	logger := logr.FromSlogHandler(slog.NewTextHandler(o.log, nil))
	log.SetLogger(logger)
	klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true))
	go func() {
		err := operator.Run(logr.NewContext(ctx, logger), account.Config, options)
		fmt.Fprintf(os.Stderr, "%s\nThe operator has stopped: %v\n", o.Log(), err)
		os.Exit(1)
	}()

	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, Timeout, true, func(context.Context) (bool, error) {
		response, err := http.Get("http://" + addresses.HealthAddress + "/readyz")
		if err != nil {
			return false, nil
		}
		return response.StatusCode == http.StatusOK, response.Body.Close()
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for the operator: %w\n%s", err, o.Log())
	}
	return o, nil
}
