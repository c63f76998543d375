package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "interlock.dev/interlock/test/harness"
)

// nodeWithLog adds the Node $NS, whose kubelet serves nothing but one log. Its cluster must be without kwok.
func (s *scenario) nodeWithLog(log string) {
	s.T.Helper()
	mux := http.NewServeMux()
	mux.Handle("GET /containerLogs/"+s.NS+"/{pod}/work", Reply(http.StatusOK, log))
	kubelet := httptest.NewTLSServer(mux)
	s.T.Cleanup(kubelet.Close)
	address := kubelet.Listener.Addr().(*net.TCPAddr)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.NS}, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
	}}
	s.Expect(s.Client.Create(s.T.Context(), node)).To(Succeed())
	s.T.Cleanup(func() { s.Remove(node) })
}
