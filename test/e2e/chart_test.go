package e2e

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/doctest"
	. "interlock.dev/interlock/test/harness"
)

const (
	chart          = "../../charts/interlock"
	chartNamespace = "platform"
	chartAccount   = "system:serviceaccount:" + chartNamespace + ":interlock"
)

// release is the chart in a cluster that has no kubelet, so the test plays that part.
type release struct {
	*scenario
	port string
}

func (r *release) helm(line string) Result {
	return r.Admin.Run(r.Helm, "", append(strings.Fields(line), "--namespace", chartNamespace))
}

// deploy installs or upgrades, and runs the Deployment's container under its service account.
func (r *release) deploy(chart, values string) {
	r.T.Helper()
	ctx := r.T.Context()
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: chartNamespace, Name: "interlock"}}
	r.Remove(service) // Helm would find the change below to be a conflict
	r.Expect(r.helm("upgrade --install interlock " + chart + " -f ../../examples/chart-values.yaml --set webhookPort=" + r.port + " " + values)).
		To(And(ExitZero(), Not(Mention("PodSecurity"))))
	r.Expect(r.AwaitAggregatedRoles(ctx)).To(Succeed())
	// The API server follows such a Service, and still expects the certificate of its name.
	r.Patch(service, `{spec: {type: ExternalName, externalName: localhost}}`)

	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: chartNamespace, Name: "interlock"}}
	r.Expect(r.Refresh(deployment)).To(Succeed())
	pod, o := deployment.Spec.Template.Spec, r.operator
	var err error
	o.Identity, err = r.ServiceAccount(ctx, chartNamespace, pod.ServiceAccountName)
	r.Expect(err).NotTo(HaveOccurred())
	o.Args = slices.Concat([]string{"--install-crds=false"}, pod.Containers[0].Args[1:],
		[]string{"--webhook-bind-address", o.WebhookAddress, "--health-probe-bind-address", o.HealthAddress, "--metrics-bind-address", o.MetricsAddress})
	r.Expect(o.Start(ctx)).To(Succeed())
}

// uninstall runs the hook's container, and tells Helm that it has ended.
func (r *release) uninstall() {
	r.T.Helper()
	helm := make(chan Result, 1)
	go func() { helm <- r.helm("uninstall interlock") }()
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: chartNamespace, Name: "interlock-uninstall"}}
	r.Eventually(r.Refresh).WithArguments(job).Should(Succeed())
	account, err := r.ServiceAccount(r.T.Context(), chartNamespace, job.Spec.Template.Spec.ServiceAccountName)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(r.Admin.Run(account.Interlock, "", job.Spec.Template.Spec.Containers[0].Args)).To(ExitZero())

	// That there is a Pod shows that the restricted level admits it.
	r.Eventually(func() Result {
		return r.Admin.Kubectl("get pods -n " + chartNamespace + " -l job-name=interlock-uninstall -o name")
	}).Should(Mention("pod/"))
	pod := r.Admin.Kubectl("get pods -n " + chartNamespace + " -l job-name=interlock-uninstall -o name").Output
	r.Expect(r.Admin.Kubectl("patch -n "+chartNamespace+" --subresource status "+pod, "-p", `{"status": {"phase": "Succeeded"}}`)).To(ExitZero())
	r.Eventually(helm).Should(Receive(ExitZero()))
}

func (r *release) may(verb, group, resource, namespace string) bool {
	r.T.Helper()
	allowed, err := r.Allowed(chartAccount, authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource, Namespace: namespace})
	r.Expect(err).NotTo(HaveOccurred())
	return allowed
}

func newRelease(t *testing.T) *release {
	c, g := ownCluster(t, sandbox.Options{Controllers: true}), NewWithT(t)
	operator, err := sandbox.NewOperator(c.Identity)
	g.Expect(err).NotTo(HaveOccurred())
	r := &release{scenario: newScenario(t, c, operator)}
	_, r.port, _ = net.SplitHostPort(operator.WebhookAddress)
	r.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + chartNamespace + `, labels: {
		pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}}}`)
	return r
}

// olderChart lacks a field of Hooks.
func olderChart(t *testing.T) string {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.CopyFS(dir, os.DirFS(chart))).To(Succeed())
	path := filepath.Join(dir, "definitions", "interlock.dev_hooks.yaml")
	crd, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(path, []byte(strings.ReplaceAll(string(crd), "allowSelfSkip:", "somethingOlder:")), 0o600)).To(Succeed())
	return dir
}

func TestChartInstallsUpgradesAndLeavesNothingBehind(t *testing.T) {
	r := newRelease(t)
	stop := func() { r.Expect(r.operator.Stop(context.Background())).To(Succeed()) }
	r.Expect(r.helm("template " + chart + " --set jobs.hoks=false")).To(FailWith("hoks"))
	r.Expect(r.helm("template " + chart + " --set alerts.enabled=true,serviceMonitor.enabled=true,networkPolicy.webhookFrom[0].ipBlock.cidr=127.0.0.0/8")).
		To(And(ExitZero(), Mention("kind: PrometheusRule"), Mention("kind: ServiceMonitor"), Mention("kind: NetworkPolicy")))
	// kubectl, kustomize and GitOps tools apply what `helm template` prints, and would run the Job that disarms.
	r.Expect(r.helm("template " + chart)).To(And(ExitZero(), Mention("kind: Deployment"), Not(Mention("--uninstalling")), Mention(`admissions.enforcer/disabled: "true"`)))
	documented := strings.NewReplacer("helm", "", "charts/", "../../charts/", "examples/", "../../examples/").Replace(doctest.Read(t, "docs/reference/operator.md").Script("helm")[0])
	r.Expect(r.Admin.Run(r.Helm, "", strings.Fields(documented+" --dry-run=server"))).To(And(ExitZero(), Mention("interlock doctor")))

	r.deploy(olderChart(t), "")
	r.Eventually(func() Result { return r.Admin.Kubectl("get pods -n " + chartNamespace + " -o name") }).
		Should(HaveField("Output", MatchRegexp(`^(pod/interlock-\S+\n){2}$`)), "two replicas, which the restricted level admits")
	r.Expect(r.may("get", "", "secrets", r.NS) || r.may("list", "", "secrets", "") || r.may("create", "rbac.authorization.k8s.io", "clusterrolebindings", "")).To(BeFalse())
	r.Hook("sign-off", ConfigMaps, Approval)
	data := r.Guarded("data")
	r.Hold(data)

	// An upgrade brings the CRDs along, and takes away the rights and webhooks of a job that it switches off.
	stop()
	r.deploy(chart, "--set jobs.hooks=false,jobs.machines=false,jobs.clusterAPI=false,jobs.reconcilers=false,jobs.report=false")
	r.Expect(r.Admin.Kubectl("get crd hooks.interlock.dev -o yaml")).To(Mention("allowSelfSkip:"))
	r.Eventually(func() bool {
		return r.may("delete", "", "nodes", "") || r.may("list", "interlock.dev", "hooks", "") || r.may("patch", "cluster.x-k8s.io", "machines", "") ||
			r.may("create", "interlock.dev", "profiles", "") || r.may("create", "", "secrets", r.NS)
	}).Should(BeFalse())
	r.AwaitDeleted(r.Bob, data)
	web := r.Workload("Deployment", "web", 0)
	pause := r.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: Pause, metadata: {name: web}, spec: {target: {group: apps, kind: Deployment, namespace: $NS}}}`)
	r.AwaitHeld(web)
	r.Expect(r.operator.Log()).NotTo(ContainSubstring("forbidden"))

	stop()
	r.deploy(chart, "--reset-values")
	r.StoredHook("archive", "Finalize", ConfigMaps, Approval)
	kept := r.Guarded("kept")
	r.Expect(kept.GetFinalizers()).NotTo(BeEmpty())
	r.Hold(kept)
	r.operator.Kill()
	r.Expect(r.Admin.Kubectl("annotate crd hooks.interlock.dev interlock.dev/disarmed=by-hand")).To(ExitZero())

	r.uninstall()
	r.expectNoWebhooks()
	r.Expect(r.Held(web)).To(BeFalse())
	r.Expect(r.Live(pause).GetFinalizers()).To(BeEmpty())
	r.AwaitDeleted(r.Bob, kept)
	r.AwaitGone(kept)
	r.Expect(r.Client.List(t.Context(), &v1alpha1.HookList{})).To(Succeed(), "the CRDs stay")

	// Neither the uninstall's disarm nor one before it outlasts the next install.
	r.deploy(chart, "")
	r.AwaitHeld(web)
	r.Eventually(func() Result { return r.Bob.Delete(r.Guarded("again"), "--dry-run=server") }).Should(Mention("sign-off"))
}

func TestEachJobRunsAloneWithItsOwnRights(t *testing.T) {
	r := newRelease(t)
	for job, use := range map[string]func(){
		"hooks": func() { r.Hook("sign-off", ConfigMaps, Approval) },
		"pause": func() {
			r.awaitCurrent(r.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: Pause, metadata: {name: web}, spec: {target: {group: apps, kind: Deployment, namespace: $NS}}}`), "Ready", isTrue())
		},
		"report": func() {
			r.awaitCurrent(r.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: web}, spec: {kinds: [{kind: Service}], report: All}}`), "Ready", isTrue())
		},
		"reconcilers": func() {
			r.AwaitCondition(r.Reconciler("notes", NoteParent+", "+Starlark("sync", DictatedSync)), "Ready", "KindMissing")
		},
		"machines": func() { r.AwaitLinked(r.Cloud("kwok", OwnDriver).Machine("worker", Aloof)) },
	} {
		r.deploy(chart, "--set jobs.hooks=false,jobs.pause=false,jobs.report=false,jobs.reconcilers=false,jobs.machines=false,jobs.clusterAPI=false,jobs."+job+"=true")
		use()
		r.Expect(r.operator.Stop(t.Context())).To(Succeed())
		r.Expect(r.operator.Log()).NotTo(ContainSubstring("is forbidden"), job)
	}
}
