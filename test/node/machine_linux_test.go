package node

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

// userData is what a user would write, with the guest's own files left to its disk. It takes two kubeconfigs.
const userData = `## template: jinja
#cloud-config
write_files:
  - {path: /etc/kubernetes/kubelet.conf, encoding: b64, content: %s}
  - {path: /etc/kubernetes/kube-proxy.conf, encoding: b64, content: %s}
  - {path: /etc/default/kubelet, content: "KUBELET_ARGS=--hostname-override=worker --provider-id={{ ds.meta_data.provider_id }}"}
runcmd:
  - busybox wget -q -O /images/interlock.tar http://` + hostAddress + `/interlock-image.tar
  - for image in /images/*; do ctr -n k8s.io images import $image; done
  - systemctl start kubelet kube-proxy
`

// startDriver runs interlock-libvirt, and a server from which the guest gets the operator's image.
// It returns the manifests by which the operator knows the driver.
func startDriver(h host) []string {
	files := &http.Server{Addr: hostAddress + ":80", Handler: http.FileServer(http.Dir("../../bin")), ReadHeaderTimeout: time.Minute}
	go func() { _ = files.ListenAndServe() }() // the Node does not come if this fails
	h.t.Cleanup(func() { _ = files.Close() })

	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	certificate, key, err := certutil.GenerateSelfSignedCertKey(hostAddress, nil, nil)
	h.Expect(err).NotTo(HaveOccurred())
	h.start(fmt.Sprintf("../../bin/interlock-libvirt --emulate --image debian.raw --network lab --listen %s:9480 --secret-file %s --tls-cert-file %s --tls-key-file %s",
		hostAddress, h.write("secret", secret), h.write("driver.crt", string(certificate)), h.write("driver.key", string(key))))
	return []string{
		`{apiVersion: v1, kind: Secret, metadata: {name: libvirt, namespace: interlock-system}, stringData: {secret: "` + secret + `"}}`,
		`{apiVersion: interlock.dev/v1alpha1, kind: MachineDriver, metadata: {name: libvirt}, spec: {namespaces: [default], pollInterval: 10s,
			http: {url: "https://` + hostAddress + `:9480", secretRef: {name: libvirt}, caBundle: ` + base64.StdEncoding.EncodeToString(certificate) + `}}}`,
	}
}

// operatorOnHost looks after machines while the cluster has no Node on which the chart's Pods could.
func (l lab) operatorOnHost() (stop func()) {
	operator, err := sandbox.NewOperator(l.Identity)
	l.Expect(err).NotTo(HaveOccurred())
	operator.WebhookURL = "https://interlock.interlock-system.svc:9443"
	operator.Args = []string{"--jobs=machines", "--leader-elect", "--install-crds=false", "--webhook-bind-address", operator.WebhookAddress}
	l.Expect(operator.Start(l.T.Context())).To(Succeed())
	return func() { l.Expect(operator.Stop(l.T.Context())).To(Succeed()) }
}

// kubeconfig returns one for the guest, in base64.
func (l lab) kubeconfig(user string, groups ...string) string {
	identity, err := l.User(user, groups...)
	l.Expect(err).NotTo(HaveOccurred())
	content, err := os.ReadFile(identity.Kubeconfig)
	l.Expect(err).NotTo(HaveOccurred())
	return base64.StdEncoding.EncodeToString([]byte(strings.ReplaceAll(string(content), "127.0.0.1", hostAddress)))
}

func theMachine() *v1alpha1.InterlockMachine {
	return &v1alpha1.InterlockMachine{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "worker"}}
}

func theNode() *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}} }

func (l lab) createMachine(driver []string) {
	defer l.operatorOnHost()()
	l.Apply(driver...)
	l.kubectl("create secret generic user-data -n default --from-literal",
		"value="+fmt.Sprintf(userData, l.kubeconfig("system:node:worker", "system:nodes"), l.kubeconfig("system:kube-proxy")))
	l.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, metadata: {name: worker, namespace: default},
		spec: {driver: libvirt, bootstrapSecretName: user-data, parameters: {cpus: 2, memoryMiB: 3072}}}`)
	l.await("-n default interlockmachine/worker")
	l.await("node/worker")

	machine, node := theMachine(), theNode()
	l.Expect(l.Refresh(node)).To(Succeed())
	l.Expect(node.Spec.ProviderID).To(Equal("libvirt:///" + l.host.run("virsh list --uuid")))
	l.Expect(l.Refresh(machine)).To(Succeed())
	l.Expect(machine.Spec.ProviderID).To(Equal(node.Spec.ProviderID))
	l.Expect(machine.Status.NodeName).To(Equal(node.Name))
	l.Expect(machine.Status.Addresses).To(ContainElement(HaveField("Address", guestAddress)))
	l.Expect(l.Admin.Interlock("machines -n default")).To(And(ExitZero(), Mention("Linked")))
}

// describeTemplate compares what the autoscaler would expect of a machine with the Node of one.
func (l lab) describeTemplate() {
	l.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachineTemplate, metadata: {name: workers, namespace: default},
		spec: {template: {spec: {driver: libvirt, parameters: {cpus: 2, memoryMiB: 3072}}}}}`)
	template, node := &v1alpha1.InterlockMachineTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "workers"}}, theNode()
	l.Eventually(func() (int64, error) { err := l.Refresh(template); return template.Status.ObservedGeneration, err }).ShouldNot(BeZero())
	l.Expect(l.Refresh(node)).To(Succeed())
	l.Expect(template.Status.Message).To(BeEmpty())
	l.Expect(template.Status.NodeInfo.Architecture).To(Equal(node.Status.NodeInfo.Architecture))
	l.Expect(template.Status.Capacity.Cpu().Value()).To(Equal(node.Status.Capacity.Cpu().Value()))
	const kernel = 200 << 20
	l.Expect(template.Status.Capacity.Memory().Value()).To(BeNumerically("~", node.Status.Capacity.Memory().Value(), kernel))
}

func (l lab) deleteMachine() {
	defer l.operatorOnHost()()
	l.Expect(l.Admin.Interlock("rearm")).To(ExitZero()) // the uninstall has disarmed it
	machine := theMachine()
	l.Eventually(func() ([]string, error) { err := l.Refresh(machine); return machine.Finalizers, err }).ShouldNot(BeEmpty())
	l.Remove(machine)
	l.AwaitRemoved(machine, theNode())
	l.Expect(l.host.run("virsh list --all --uuid")).To(BeEmpty())
	l.Expect(filepath.Glob(l.host.path("pool/*"))).To(ConsistOf(l.host.path("pool/debian.raw")))
}
