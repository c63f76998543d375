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
)

const (
	chart          = "../../charts/interlock"
	chartNamespace = "platform"
	chartAccount   = "system:serviceaccount:" + chartNamespace + ":interlock"
)

// release is the chart in a cluster that has no kubelet, so the test plays that part.
type release struct {
	*stage
	port string
}

func (r *release) helm(line string) result {
	return r.admin.run(r.Helm, "", append(strings.Fields(line), "--namespace", chartNamespace))
}

// deploy installs or upgrades, and runs the Deployment's container under its service account.
func (r *release) deploy(chart, values string) {
	r.t.Helper()
	ctx := r.t.Context()
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: chartNamespace, Name: "interlock"}}
	r.remove(service) // Helm would find the change below to be a conflict
	r.Expect(r.helm("upgrade --install interlock " + chart + " -f ../../examples/chart-values.yaml --set webhookPort=" + r.port + " " + values)).
		To(And(succeed(), Not(mention("PodSecurity"))))
	r.Expect(r.AwaitAggregatedRoles(ctx)).To(Succeed())
	// The API server follows such a Service, and still expects the certificate of its name.
	r.patch(service, `{spec: {type: ExternalName, externalName: localhost}}`)

	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: chartNamespace, Name: "interlock"}}
	r.Expect(r.refresh(deployment)).To(Succeed())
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
	r.t.Helper()
	helm := make(chan result, 1)
	go func() { helm <- r.helm("uninstall interlock") }()
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: chartNamespace, Name: "interlock-uninstall"}}
	r.Eventually(r.refresh).WithArguments(job).Should(Succeed())
	account, err := r.ServiceAccount(r.t.Context(), chartNamespace, job.Spec.Template.Spec.ServiceAccountName)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(r.admin.run(account.Interlock, "", job.Spec.Template.Spec.Containers[0].Args)).To(succeed())

	// That there is a Pod shows that the restricted level admits it.
	r.Eventually(func() result {
		return r.admin.kubectl("get pods -n " + chartNamespace + " -l job-name=interlock-uninstall -o name")
	}).Should(mention("pod/"))
	pod := r.admin.kubectl("get pods -n " + chartNamespace + " -l job-name=interlock-uninstall -o name").Output
	r.Expect(r.admin.kubectl("patch -n "+chartNamespace+" --subresource status "+pod, "-p", `{"status": {"phase": "Succeeded"}}`)).To(succeed())
	r.Eventually(helm).Should(Receive(succeed()))
}

func (r *release) may(verb, group, resource, namespace string) bool {
	r.t.Helper()
	allowed, err := r.allowed(chartAccount, authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource, Namespace: namespace})
	r.Expect(err).NotTo(HaveOccurred())
	return allowed
}

func newRelease(t *testing.T) *release {
	c, g := ownCluster(t, sandbox.Options{Controllers: true}), NewWithT(t)
	operator, err := sandbox.NewOperator(c.Identity)
	g.Expect(err).NotTo(HaveOccurred())
	r := &release{stage: newStage(t, c, operator)}
	_, r.port, _ = net.SplitHostPort(operator.WebhookAddress)
	r.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + chartNamespace + `, labels: {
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
	r.Expect(r.helm("template " + chart + " --set jobs.hoks=false")).To(failWith("hoks"))
	r.Expect(r.helm("template " + chart + " --set alerts.enabled=true,serviceMonitor.enabled=true,networkPolicy.webhookFrom[0].ipBlock.cidr=127.0.0.0/8")).
		To(And(succeed(), mention("kind: PrometheusRule"), mention("kind: ServiceMonitor"), mention("kind: NetworkPolicy")))
	// kubectl, kustomize and GitOps tools apply what `helm template` prints, and would run the Job that disarms.
	r.Expect(r.helm("template " + chart)).To(And(succeed(), mention("kind: Deployment"), Not(mention("--uninstalling")), mention(`admissions.enforcer/disabled: "true"`)))
	documented := strings.NewReplacer("helm", "", "charts/", "../../charts/", "examples/", "../../examples/").Replace(r.shellExample("operator.md", "helm")[0])
	r.Expect(r.admin.run(r.Helm, "", strings.Fields(documented+" --dry-run=server"))).To(And(succeed(), mention("interlock doctor")))

	r.deploy(olderChart(t), "")
	r.Eventually(func() result { return r.admin.kubectl("get pods -n " + chartNamespace + " -o name") }).
		Should(HaveField("Output", MatchRegexp(`^(pod/interlock-\S+\n){2}$`)), "two replicas, which the restricted level admits")
	r.Expect(r.may("get", "", "secrets", r.ns) || r.may("list", "", "secrets", "") || r.may("create", "rbac.authorization.k8s.io", "clusterrolebindings", "")).To(BeFalse())
	r.hook("sign-off", configMaps, approval)
	data := r.guarded("data")
	r.hold(data)

	// An upgrade brings the CRDs along, and takes away the rights and webhooks of a job that it switches off.
	stop()
	r.deploy(chart, "--set jobs.hooks=false,jobs.machines=false,jobs.clusterAPI=false,jobs.reconcilers=false,jobs.report=false")
	r.Expect(r.admin.kubectl("get crd hooks.interlock.dev -o yaml")).To(mention("allowSelfSkip:"))
	r.Eventually(func() bool {
		return r.may("delete", "", "nodes", "") || r.may("list", "interlock.dev", "hooks", "") || r.may("patch", "cluster.x-k8s.io", "machines", "") ||
			r.may("create", "interlock.dev", "profiles", "") || r.may("create", "", "secrets", r.ns)
	}).Should(BeFalse())
	r.awaitDeleted(r.bob, data)
	web := r.workload("Deployment", "web", 0)
	pause := r.apply(`{apiVersion: interlock.dev/v1alpha1, kind: Pause, metadata: {name: web}, spec: {target: {group: apps, kind: Deployment, namespace: $NS}}}`)
	r.awaitHeld(web)
	r.Expect(r.operator.Log()).NotTo(ContainSubstring("forbidden"))

	stop()
	r.deploy(chart, "--reset-values")
	r.storedHook("archive", "Finalize", configMaps, approval)
	kept := r.guarded("kept")
	r.Expect(kept.GetFinalizers()).NotTo(BeEmpty())
	r.hold(kept)
	r.operator.Kill()
	r.Expect(r.admin.kubectl("annotate crd hooks.interlock.dev interlock.dev/disarmed=by-hand")).To(succeed())

	r.uninstall()
	r.expectNoWebhooks()
	r.Expect(r.held(web)).To(BeFalse())
	r.Expect(r.live(pause).GetFinalizers()).To(BeEmpty())
	r.awaitDeleted(r.bob, kept)
	r.awaitGone(kept)
	r.Expect(r.client.List(t.Context(), &v1alpha1.HookList{})).To(Succeed(), "the CRDs stay")

	// Neither the uninstall's disarm nor one before it outlasts the next install.
	r.deploy(chart, "")
	r.awaitHeld(web)
	r.Eventually(func() result { return r.bob.delete(r.guarded("again"), "--dry-run=server") }).Should(mention("sign-off"))
}

func TestEachJobRunsAloneWithItsOwnRights(t *testing.T) {
	r := newRelease(t)
	for job, use := range map[string]func(){
		"hooks": func() { r.hook("sign-off", configMaps, approval) },
		"pause": func() {
			r.awaitCurrent(r.apply(`{apiVersion: interlock.dev/v1alpha1, kind: Pause, metadata: {name: web}, spec: {target: {group: apps, kind: Deployment, namespace: $NS}}}`), "Ready", isTrue())
		},
		"report": func() {
			r.awaitCurrent(r.apply(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: web}, spec: {kinds: [{kind: Service}], report: All}}`), "Ready", isTrue())
		},
		"reconcilers": func() {
			r.awaitCondition(r.reconciler("notes", noteParent+", "+starlark("sync", dictatedSync)), "Ready", "KindMissing")
		},
		"machines": func() { r.awaitLinked(r.cloud("kwok", ownDriver).machine("worker", aloof)) },
	} {
		r.deploy(chart, "--set jobs.hooks=false,jobs.pause=false,jobs.report=false,jobs.reconcilers=false,jobs.machines=false,jobs.clusterAPI=false,jobs."+job+"=true")
		use()
		r.Expect(r.operator.Stop(t.Context())).To(Succeed())
		r.Expect(r.operator.Log()).NotTo(ContainSubstring("is forbidden"), job)
	}
}
