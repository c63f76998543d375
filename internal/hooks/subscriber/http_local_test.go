package subscriber

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
)

func TestAllowedHosts(t *testing.T) {
	servers := localServers{allowedHosts: []string{"Chat.example", "backup.example:8443", "*.teams.example"}}
	for address, want := range map[string]bool{
		"https://chat.example/x": true, "http://CHAT.example:8080": true, "https://backup.example:8443": true, "https://a.b.teams.example": true,
		"https://backup.example": false, "https://teams.example": false, "https://otherteams.example": false,
		"https://chat.example.other.example": false, "https://other.example/chat.example": false, "https://other.example?chat.example": false,
	} {
		_, err := servers.resolve(t.Context(), &v1alpha1.HTTPSubscriber{URL: address})
		NewWithT(t).Expect(err == nil).To(Equal(want), address)
	}
}

func TestALocalHookCallsTheClusterIPOfItsService(t *testing.T) {
	g, hosts := NewWithT(t), make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { hosts <- r.Host }))
	defer server.Close()
	address := server.Listener.Addr().(*net.TCPAddr)
	cluster := fake.NewFakeClient(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "backup"},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "backup"}, ClusterIP: address.IP.String()},
	})
	hook := match.Compile(&v1alpha1.Hook{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, Spec: v1alpha1.HookSpec{HTTP: &v1alpha1.HTTPSubscriber{
		Service: &v1alpha1.ServiceReference{Namespace: "shop", Name: "backup", Scheme: "http", Port: int32(address.Port)},
	}}})

	endpoint, err := (&httpSubscriber{local: localServers{live: cluster}}).endpoint(t.Context(), hook)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(endpoint.Post(t.Context(), "id", nil, 0)).To(HaveField("Code", http.StatusOK))
	g.Expect(hosts).To(Receive(HavePrefix("backup.shop.svc:")))
}
