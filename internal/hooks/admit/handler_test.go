package admit

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/hooks/routes"
)

const (
	fail, ignore = v1alpha1.FailurePolicyFail, v1alpha1.FailurePolicyIgnore

	approveDelete = "events: [BeforeDelete], approval: {}"
	backUpOrNot   = "events: [BeforeDelete], failurePolicy: Ignore, http: {url: 'https://backup.example'}"
	labelled      = "selector: {matchLabels: {tier: db}}"
)

var (
	deleteOrders = call{route: routes.Delete, old: configMap("orders")}
	deleteShop   = call{route: routes.DeleteNamespace, old: &corev1.Namespace{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: "shop", Labels: map[string]string{"env": "prod"}},
	}}
)

func TestAPassAdmitsTheRepeatUntilItLapses(t *testing.T) {
	f := newFixture(t, hook("sign-off", "", approveDelete+", validFor: 1h"))
	f.Expect(f.admit(fail, deleteOrders)).To(beHeld("by hook sign-off: needs approval"))
	f.Expect(f.admit(fail, deleteOrders)).To(beHeld("interlock approve"))
	f.Expect(f.runs()).To(HaveLen(1))

	f.decide(v1alpha1.ActionApprove)
	f.clock.SetTime(f.clock.Now().Add(59 * time.Minute))
	f.Expect(f.admit(fail, deleteOrders)).To(beAllowed())

	f.clock.SetTime(f.clock.Now().Add(2 * time.Minute))
	f.Expect(f.admit(fail, deleteOrders)).To(beHeld("needs approval"))
	f.Expect(f.runs()).To(HaveLen(2))
}

func TestADenialRefuses(t *testing.T) {
	f := newFixture(t, hook("sign-off", "", approveDelete))
	f.admit(fail, deleteOrders)
	f.decide(v1alpha1.ActionDeny)
	f.Expect(f.admit(fail, deleteOrders)).To(beRefused("denied by bob"))
}

func TestBothWebhooksAnswerByOneRun(t *testing.T) {
	f := newFixture(t, hook("sign-off", "", approveDelete+", order: 2"), hook("backup", "", backUpOrNot))
	f.Expect(f.admit(ignore, deleteOrders)).To(beHeld("hook backup"))
	f.Expect(f.admit(fail, deleteOrders)).To(beHeld("hook backup"))
	f.Expect(f.runs()).To(ConsistOf(HaveField("Spec.Hooks", HaveExactElements(HaveField("Name", "backup"), HaveField("Name", "sign-off")))))
}

func TestWhatStartsNoRun(t *testing.T) {
	for name, tc := range map[string]struct {
		hook   string
		policy v1alpha1.FailurePolicy
		call   call
	}{
		"another namespace":         {hook("h", "namespace: lab", approveDelete), fail, deleteOrders},
		"other labels":              {hook("h", "selector: {matchLabels: {tier: web}}", approveDelete), fail, deleteOrders},
		"other namespace labels":    {hook("h", "namespaceSelector: {matchLabels: {env: dev}}", approveDelete), fail, deleteOrders},
		"a when that is false":      {hook("h", `when: "object.metadata.name == 'other'"`, approveDelete), fail, deleteOrders},
		"another event":             {hook("h", "", "events: [BeforeCreate], approval: {}"), fail, deleteOrders},
		"the other policy's call":   {hook("h", "", approveDelete), ignore, deleteOrders},
		"a dry run":                 {hook("h", "", approveDelete), fail, call{route: routes.Delete, old: configMap("orders"), dryRun: true}},
		"an exempt namespace":       {hook("h", "", approveDelete), fail, call{route: routes.Delete, old: configMap("dns", func(c *corev1.ConfigMap) { c.Namespace = "kube-system" })}},
		"an empty namespace's end":  {hook("h", "", approveDelete), fail, deleteShop},
		"an update of annotations":  {hook("h", "", "events: [BeforeUpdate], approval: {}"), fail, call{route: routes.Update, old: configMap("a"), next: configMap("a", moving)}},
		"a label lost under Ignore": {hook("h", labelled, backUpOrNot), ignore, call{route: routes.Select, old: configMap("a"), next: configMap("a", unlabel)}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tc.hook)
			f.Expect(f.admit(tc.policy, tc.call)).To(beAllowed())
			f.Expect(f.runs()).To(BeEmpty())
		})
	}
}

func moving(c *corev1.ConfigMap)  { c.Annotations = map[string]string{claim.LeavingAnnotation: ""} }
func unlabel(c *corev1.ConfigMap) { c.Labels = nil }

func TestTheFailurePolicyAppliesToInternalErrors(t *testing.T) {
	for name, tc := range map[string]struct {
		spec   string
		policy v1alpha1.FailurePolicy
		err    error
		want   OmegaMatcher
	}{
		"Ignore goes on, and says so":  {backUpOrNot, ignore, apierrors.NewBadRequest("no"), And(beAllowed(), warning("hook h cannot check this request"))},
		"Ignore waits after a race":    {backUpOrNot, ignore, apierrors.NewConflict(schema.GroupResource{}, "run", errors.New("later")), beHeld("Repeat the request")},
		"Fail refuses what will last":  {approveDelete, fail, apierrors.NewBadRequest("no"), beRefused("kubectl describe hook h")},
		"Fail holds what may not last": {approveDelete, fail, errors.New("etcd is slow"), beHeld("etcd is slow")},
		"an audit is never in the way": {approveDelete + ", mode: Audit", ignore, errors.New("etcd is slow"), And(beAllowed(), HaveField("Warnings", BeEmpty()))},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, hook("h", "", tc.spec))
			f.createErr = tc.err
			f.Expect(f.admit(tc.policy, deleteOrders)).To(tc.want)
		})
	}
}

func TestAnAuditRecordsBesideAHookThatHolds(t *testing.T) {
	f := newFixture(t, hook("trial", "", approveDelete+", mode: Audit"), hook("backup", "", backUpOrNot))
	f.Expect(f.admit(ignore, deleteOrders)).To(beHeld("hook backup"))
	f.Expect(f.runs()).To(ConsistOf(
		And(HaveField("Spec.Mode", v1alpha1.ModeAudit), HaveField("Spec.Hooks", ConsistOf(HaveField("Name", "trial")))),
		And(HaveField("Spec.Mode", BeEmpty()), HaveField("Spec.Hooks", ConsistOf(HaveField("Name", "backup"))))))
}

func TestAReplicaThatIsBehindAdmitsNothing(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	response := f.handler.Admit(ctx, routes.Address{Route: routes.Delete, Policy: ignore, Revision: 2}, admission.Request{})
	f.Expect(response).To(beHeld("still reading"))
}

func TestAPassCoversOneChange(t *testing.T) {
	f := newFixture(t, hook("sign-off", "", "events: [BeforeUpdate], approval: {}"))
	setTo := func(value string) call {
		return call{route: routes.Update, old: configMap("a"), next: configMap("a", func(c *corev1.ConfigMap) { c.Data = map[string]string{"key": value} })}
	}
	f.Expect(f.admit(fail, setTo("approved"))).To(beHeld("changing ConfigMap shop/a"))
	f.decide(v1alpha1.ActionApprove)
	f.Expect(f.admit(fail, setTo("other"))).To(beHeld("differs from it in $.data.key"))
	f.Expect(f.admit(fail, setTo("approved"))).To(beAllowed())
}

func TestANamespaceWaitsForItsObjects(t *testing.T) {
	onServices := "{metadata: {name: dns}, spec: {target: {kind: Service}, " + backUpOrNot + "}}"
	onServicesElsewhere := "{metadata: {name: dev}, spec: {target: {kind: Service, namespaceSelector: {matchLabels: {env: dev}}}, " + approveDelete + "}}"
	f := newFixture(t, hook("a", labelled, backUpOrNot), hook("b", "name: plain", backUpOrNot), hook("c", labelled, approveDelete), onServices, onServicesElsewhere)
	for _, object := range []*corev1.ConfigMap{configMap("orders"), configMap("plain", unlabel), configMap("free", unlabel)} {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		f.Expect(errors.Join(err, f.dynamic.Tracker().Add(&unstructured.Unstructured{Object: content}))).To(Succeed())
	}
	f.dynamic.PrependReactor("list", "services", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(schema.GroupResource{Resource: "services"}, "", errors.New("no rights"))
	})

	// The Hook that cannot list Services does not take the others with it, and each kind is listed once.
	f.Expect(f.admit(ignore, deleteShop)).To(And(beHeld("Namespace shop waits for 2 objects"), warning("hook dns cannot check")))
	f.Expect(f.dynamic.Actions()).To(HaveLen(2))
	// Nor does one that selects other namespaces.
	f.Expect(f.admit(fail, deleteShop)).To(beHeld("would take ConfigMap shop/orders with it"))
	f.Expect(f.runs()).To(ConsistOf(HaveField("Spec.Object.Name", "orders"), HaveField("Spec.Object.Name", "plain")))
}

func TestLeavingASelection(t *testing.T) {
	const backUp = "events: [BeforeDelete], http: {url: 'https://backup.example'}"
	for name, tc := range map[string]struct {
		spec, user string
		want       OmegaMatcher
		run        OmegaMatcher
	}{
		"takes the approval":                {approveDelete, "bob", beHeld("changing whether hook h selects"), ConsistOf(HaveField("Spec.Change.Selection", true))},
		"is refused where there is none":    {backUp, "bob", beRefused("needs the verb bypass"), BeEmpty()},
		"is recorded for a bypass":          {backUp, person, And(beAllowed(), warning("your verb bypass")), ConsistOf(HaveField("Spec.Bypass", v1alpha1.BypassSelection))},
		"is never bypassed by a controller": {backUp, controller, beRefused("never for a controller"), BeEmpty()},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, hook("h", labelled, tc.spec), hook("unconcerned", "", approveDelete))
			f.mayBypass = []string{person, controller}
			f.Expect(f.admit(fail, call{route: routes.Select, user: tc.user, old: configMap("a"), next: configMap("a", unlabel)})).To(tc.want)
			f.Expect(f.runs()).To(tc.run)
		})
	}
}

func TestOnlyAPersonWithBypassMovesPastAHook(t *testing.T) {
	f := newFixture(t, hook("sign-off", "", approveDelete))
	f.mayBypass = []string{person, controller}
	f.Expect(f.admit(fail, call{route: routes.Delete, user: person, old: configMap("a", moving)})).To(beAllowed())
	f.Expect(f.runs()).To(ConsistOf(And(HaveField("Spec.Bypass", v1alpha1.BypassMove), HaveField("Spec.Requester", person))))
	f.Expect(f.admit(fail, call{route: routes.Delete, user: controller, old: configMap("b", moving)})).To(And(beHeld("needs approval"), warning("only for a person")))
}

func TestANewObjectGetsItsFinalizers(t *testing.T) {
	f := newFixture(t, hook("tidy", labelled, "events: [Finalize], approval: {}"), hook("other", "name: b", "events: [Finalize], approval: {}"))
	f.Expect(f.admit(ignore, call{route: routes.Finalizer, next: configMap("a")}).Patches).To(ConsistOf(
		And(HaveField("Path", "/metadata/finalizers"), HaveField("Value", ConsistOf(claim.HookFinalizerPrefix+"tidy")))))
}
