package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"interlock.dev/interlock/internal/sandbox"
)

// Console runs a cluster with something on every page of the console, until ctx ends. It prints a URL for each user to out.
func Console(ctx context.Context, out, log io.Writer) error {
	s, stop, err := startScript(ctx, sandbox.Options{Log: log}, io.Discard)
	if err != nil {
		return err
	}
	defer stop()
	fmt.Fprintln(log, "Holding some requests, and deciding on others...")
	admin, developer, reviewer := s.admin(), s.user("developer", "shop"), s.user("reviewer", "shop")
	fillTheConsole(s, admin, developer, reviewer)
	if s.err != nil {
		return s.err
	}

	fmt.Fprint(log, "\nEach user has a console of their own:\n\n")
	for _, user := range []struct {
		shell
		role string
	}{{reviewer, "approves in namespace shop"}, {developer, "has asked for the changes"}, {admin, "sees and may do everything"}} {
		console, err := user.identity.StartUI(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%-10s %s  %s\n", user.name, console.URL, user.role)
	}
	fmt.Fprintln(log, "\nCtrl-C stops everything and removes its files.")
	<-ctx.Done()
	return nil
}

func fillTheConsole(s *script, admin, developer, reviewer shell) {
	for _, path := range []string{"chart/Chart.yaml", "chart/values.yaml", "chart/templates/web.yaml", "helm-rights.yaml", "releases.yaml", "shop.yaml", "claim.yaml"} {
		s.copy("examples/demo/" + path)
	}
	s.copy("examples/hooks/sign-off.yaml")
	soon := func(days int) string { return time.Now().AddDate(0, 0, days).Format(time.DateOnly) }
	s.copy("examples/demo/console.yaml", "2027-03-30", soon(11), "2027-04-01", soon(13))

	admin.prepare("kubectl apply -f examples/demo/shop.yaml -f examples/demo/helm-rights.yaml -f examples/demo/claim.yaml -f examples/demo/console.yaml")
	developer.await("helm install web examples/demo/chart")
	developer.prepare("kubectl create configmap rates -n billing --from-literal=currency=EUR --from-literal=vat=19")
	developer.prepare("kubectl create deployment search --image example.com/search:4 --replicas 2")
	developer.prepare("kubectl rollout status deployment/search")
	// No Node has this label, so the rollout is stuck.
	developer.prepare(`kubectl patch deployment search -p '{"spec": {"template": {"spec": {"nodeSelector": {"example.com/ssd": "true"}}}}}'`)
	developer.await("kubectl get pods -l app=search", "Pending")
	developer.prepare(`interlock pause deployment/search --reason "until the nodes with SSDs have come"`)
	admin.prepare("kubectl apply -f examples/demo/releases.yaml -f examples/hooks/sign-off.yaml")
	admin.prepare("kubectl wait --for=condition=Ready hooks --all")
	admin.prepare(`interlock waive office-hours -n billing --for 8h --reason "rotating the keys of the payment provider"`)

	const first = "helm upgrade web examples/demo/chart --set version=1.1"
	developer.ask(first, "fixes the totals in the basket")
	reviewer.await(`interlock approve release/web --reason "tested on staging"`)
	developer.await(first, "REVISION: 2")

	developer.ask("kubectl patch configmap rates -n billing -p '{\"data\": {\"vat\": \"21\"}}'", "the rate changes on Monday")
	developer.ask("kubectl delete pvc orders", "the orders have moved to the new database")
	developer.ask("helm upgrade web examples/demo/chart --set version=2.0,replicas=3", "the new checkout, with room for the spring sale")
}
