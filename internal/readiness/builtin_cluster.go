package readiness

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"interlock.dev/interlock/internal/expr"
)

func parseQuantity(text string) (resource.Quantity, error) {
	if err := expr.CheckQuantity(text); err != nil {
		return resource.Quantity{}, err
	}
	return resource.ParseQuantity(text)
}

func volumeClaim(n node) Verdict {
	switch phase := n.text("status", "phase"); phase {
	case "Bound":
		asked, errAsked := parseQuantity(n.text("spec", "resources", "requests", "storage"))
		has, errHas := parseQuantity(n.text("status", "capacity", "storage"))
		if errAsked == nil && errHas == nil && has.AsApproximateFloat64() < asked.AsApproximateFloat64() {
			return resizing(n, newVerdict(Progressing, "is being resized from %s to %s", &has, &asked))
		}
		switch class, change := n.text("status", "modifyVolumeStatus", "targetVolumeAttributesClassName"), n.text("status", "modifyVolumeStatus", "status"); {
		case change == "Infeasible":
			return failing("its driver refuses the VolumeAttributesClass %s", class)
		case change != "":
			return newVerdict(Progressing, "is being changed to the VolumeAttributesClass %s", class)
		}
		return newVerdict(Ready, "is bound")
	case "Lost":
		return newVerdict(Failed, "has lost its volume")
	}
	return newVerdict(Progressing, "is not bound to a volume yet")
}

// resizing adds to v why a claim's resize does not go on.
func resizing(n node, v Verdict) Verdict {
	for _, kind := range []string{"ControllerResizeError", "NodeResizeError"} {
		if c := n.condition(kind); c.holds() {
			return failing("%s: %s", v.Message, c)
		}
	}
	if n.condition("FileSystemResizePending").holds() {
		v.Message += ", which ends once a Pod mounts it"
	}
	return v
}

// quota waits for the first count, until which the API server refuses all that the quota covers.
func quota(n node) Verdict {
	for _, name := range slices.Sorted(maps.Keys(n.child("spec", "hard"))) {
		if n.text("spec", "hard", name) != n.text("status", "hard", name) {
			return newVerdict(Progressing, "its limit on %s is not in force yet", name)
		}
	}
	return newVerdict(Ready, "is in force")
}

func secret(_ context.Context, s *subject) Verdict {
	if s.text("type") == "kubernetes.io/service-account-token" && !s.has("data", "token") {
		return newVerdict(Progressing, "has no token yet")
	}
	return newVerdict(Ready, "exists")
}

func podCertificateRequest(n node) Verdict {
	if v, refused := refusedRequest(n); refused {
		return v
	}
	return awaiting("Issued")(n)
}

func refusedRequest(n node) (Verdict, bool) {
	for _, kind := range []string{"Denied", "Failed"} {
		if c := n.condition(kind); c.holds() {
			return newVerdict(Failed, "%s", c), true
		}
	}
	return Verdict{}, false
}

func volume(n node) Verdict {
	switch phase := n.text("status", "phase"); phase {
	case "Available", "Bound":
		return newVerdict(Ready, "is %s", strings.ToLower(phase))
	case "Failed":
		return newVerdict(Failed, "%s", cmp.Or(n.text("status", "message"), "could not be reclaimed"))
	case "Released":
		return newVerdict(Progressing, "its claim is gone, and it has not been reclaimed")
	}
	return newVerdict(Progressing, "is not available yet")
}

func attachment(n node) Verdict {
	switch {
	case n.isTrue("status", "attached"):
		return newVerdict(Ready, "is attached")
	case n.has("status", "attachError"):
		return failing("%s", n.text("status", "attachError", "message"))
	}
	return newVerdict(Progressing, "is not attached yet")
}

func service(n node) Verdict {
	if n.text("spec", "type") != "LoadBalancer" {
		return newVerdict(Ready, "exists")
	}
	v := loadBalancer(n)
	// Without a load balancer controller, these are how such a Service is reached, and its status stays empty.
	if external, _ := n.get("spec", "externalIPs").([]any); v.State != Ready && len(external) > 0 {
		return newVerdict(Ready, "has the external address %v", external[0])
	}
	return v
}

func loadBalancer(n node) Verdict {
	for _, address := range n.list("status", "loadBalancer", "ingress") {
		if at := cmp.Or(address.text("hostname"), address.text("ip")); at != "" {
			return newVerdict(Ready, "has the address %s", at)
		}
	}
	return newVerdict(Progressing, "has no load balancer address yet")
}

func namespace(n node) Verdict {
	switch n.text("status", "phase") {
	case "Active":
		return newVerdict(Ready, "is active")
	case "Terminating":
		return newVerdict(Terminating, "is being deleted")
	}
	return newVerdict(Progressing, "status.phase is %s", absent)
}

func clusterNode(n node) Verdict {
	ready, network := n.condition("Ready"), n.condition("NetworkUnavailable")
	switch {
	case ready.text("status") == "Unknown":
		return newVerdict(Unknown, "%s", ready)
	case network.holds():
		return newVerdict(Progressing, "%s", network)
	}
	return awaiting("Ready")(n)
}

func definition(n node) Verdict {
	if c := n.condition("NamesAccepted"); c.fails() {
		return newVerdict(Failed, "%s", c)
	}
	return awaiting("Established")(n)
}

func signingRequest(n node) Verdict {
	if v, refused := refusedRequest(n); refused {
		return v
	}
	switch {
	case n.text("status", "certificate") != "":
		return newVerdict(Ready, "is issued")
	case n.condition("Approved").holds():
		return newVerdict(Progressing, "is approved, but not issued yet")
	}
	return newVerdict(Progressing, "needs approval")
}

func autoscaler(n node) Verdict {
	// Version v1 has its conditions in an annotation.
	var annotated []any
	if json.Unmarshal([]byte(n.text("metadata", "annotations", "autoscaling.alpha.kubernetes.io/conditions")), &annotated) == nil {
		n = node{"status": map[string]any{"conditions": annotated}}
	}
	switch able, active := n.condition("AbleToScale"), n.condition("ScalingActive"); {
	case able.fails():
		return failing("%s", able)
	case active.fails() && active.reason() == "ScalingDisabled": // its target is scaled to zero, on purpose
		return newVerdict(Ready, "%s", active)
	case active.fails():
		return failing("%s", active)
	}
	return awaiting("AbleToScale")(n)
}

func disruptionBudget(n node) Verdict {
	healthy, want := n.count("status", "currentHealthy"), n.count("status", "desiredHealthy")
	switch c := n.condition("DisruptionAllowed"); {
	case c.reason() == "SyncFailed":
		return failing("%s", c)
	case !observed(n):
		return unobserved
	case healthy < want:
		return newVerdict(Progressing, "%d Pods are healthy, and %d needed", healthy, want)
	}
	return newVerdict(Ready, "%d Pods are healthy, and %d needed", healthy, want)
}
