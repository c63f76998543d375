package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/install"
)

// renewalTimeout is the longest that a leader goes on without renewing its lease.
const renewalTimeout = 10 * time.Second

func (d Doctor) checkOperator(ctx context.Context) (summary string, found []Finding, err error) {
	if d.disarmed != "" {
		found = append(found, Finding{State: Problem, Message: "Interlock was disarmed " + d.disarmed + ", and guards nothing", Cure: "`interlock rearm`"})
	}
	if d.operator.User == "" {
		return "", append(found, Finding{State: Problem, Message: "no operator has started in this cluster", Cure: d.cureOperator()}), nil
	}
	summary = "its features are " + cmp.Or(strings.Join(d.operator.Features, ", "), "none")
	if !d.operator.LeaderElect {
		return summary, found, nil
	}
	key := client.ObjectKey{Namespace: d.operator.Namespace, Name: install.ConfigurationName}
	leader, err := d.leader(ctx, key)
	if leader == "" && err == nil {
		found = append(found, Finding{
			State: Problem, Object: "Lease " + key.String(), Cure: d.cureOperator(),
			Message: fmt.Sprintf("no replica has renewed it in %s, so nothing that is held goes on", renewalTimeout),
		})
	}
	return leader + " leads; " + summary, found, err
}

// leader waits for a renewal, since our clock may differ from the leader's. It is empty if none comes.
func (d Doctor) leader(ctx context.Context, key client.ObjectKey) (holder string, err error) {
	var first *string
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, renewalTimeout, true, func(context.Context) (bool, error) {
		var lease coordinationv1.Lease
		if err := d.Client.Get(ctx, key, &lease); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("reading Lease %s: %w", key, err)
		}
		if first == nil {
			first = &lease.ResourceVersion
		} else if *first != lease.ResourceVersion {
			holder, _, _ = strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_") // the rest is random
		}
		return holder != "", nil
	})
	if wait.Interrupted(err) {
		return "", ctx.Err()
	}
	return holder, err
}
