package node

import (
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "interlock.dev/interlock/test/harness"
)

func (l lab) helm(line string) {
	l.T.Helper()
	l.runSlow(l.Helm, line+" -n interlock-system --timeout "+emulated.String())
}

// installChart does not wait, since there is no Node yet.
func (l lab) installChart() {
	l.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: interlock-system, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	l.helm("install interlock ../../charts/interlock -f ../../examples/chart-values.yaml --set rights.bootstrapNamespaces={default}")
	l.await("crd/interlockmachines.interlock.dev crd/machinedrivers.interlock.dev")
}

// awaitOperator returns the operator's Pods once they are all of the latest revision, and Ready.
func (l lab) awaitOperator() []corev1.Pod {
	l.T.Helper()
	l.await("-n interlock-system deployment/interlock")
	var pods corev1.PodList
	l.Eventually(func() ([]corev1.Pod, error) {
		err := l.Client.List(l.T.Context(), &pods, client.InNamespace("interlock-system"))
		return pods.Items, err
	}).Should(HaveEach(HaveField("DeletionTimestamp", BeNil())))
	l.Expect(pods.Items).To(HaveEach(HaveField("Status.ContainerStatuses", HaveEach(HaveField("RestartCount", BeZero())))))
	l.Eventually(l.Admin.Interlock).WithArguments("doctor").Should(ExitZero())
	return pods.Items
}

func (l lab) awaitChart() {
	l.Expect(l.awaitOperator()).To(HaveLen(2))
	// The API server reaches the Pods through their Service, and trusts their certificate.
	l.Hook("sign-off", ConfigMaps, Approval)
	data := l.Guarded("data")
	l.Hold(data)
	l.Approve(data)
	l.AwaitDeleted(l.Bob, data)
}

// upgradeWhileHolding changes the chart's values, and checks that a hold outlasts that. It returns the new Pods.
func (l lab) upgradeWhileHolding(values string) []corev1.Pod {
	l.Hook("sign-off", ConfigMaps, Approval)
	data := l.Guarded("data")
	run := l.Hold(data)

	l.helm("upgrade interlock ../../charts/interlock --reuse-values --wait --set " + values)
	pods := l.awaitOperator()
	l.Expect(l.Bob.Delete(data)).To(BeHeld())
	l.Expect(l.Approve(data).Name).To(Equal(run.Name))
	l.AwaitDeleted(l.Bob, data)
	return pods
}

func (l lab) upgrade() {
	l.Expect(l.upgradeWhileHolding("replicas=1,podLabels.revision=second")).To(ConsistOf(HaveField("Labels", HaveKeyWithValue("revision", "second"))))
}

func (l lab) useHostNetwork() {
	enforce := func(level string) {
		l.kubectl("label --overwrite namespace interlock-system pod-security.kubernetes.io/enforce=" + level)
	}
	enforce("privileged")
	l.Expect(l.upgradeWhileHolding("hostNetwork=true")).To(ConsistOf(HaveField("Status.PodIP", guestAddress)))
	// The Node's ports are taken now, and there is no other Node.
	l.Expect(l.upgradeWhileHolding("podLabels.revision=third")).To(ConsistOf(HaveField("Labels", HaveKeyWithValue("revision", "third"))))
	enforce("restricted") // for the Job of the uninstall
}

func (l lab) uninstall() {
	l.StoredHook("cleanup", "BeforeDelete, Finalize", ConfigMaps, Approval)
	data := l.Guarded("data")
	l.Expect(data.GetFinalizers()).NotTo(BeEmpty())
	l.Hold(data)

	l.helm("uninstall interlock --wait")
	l.AwaitRemoved(WebhookConfiguration())
	l.AwaitDeleted(l.Bob, data)
	l.Eventually(l.Admin.Kubectl).WithArguments("get pods -n interlock-system").Should(Mention("No resources found"))
	l.Expect(l.Refresh(theNode())).To(Succeed())
}
