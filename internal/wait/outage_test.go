package wait

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
)

// proxy returns the flag that sends a command's requests to the sandbox, but for those that intercept answers.
func (s stage) proxy(intercept func(http.ResponseWriter, *http.Request) (answered bool)) string {
	target, err := url.Parse(shared.Config.Host)
	s.Expect(err).NotTo(HaveOccurred())
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	forward.Transport, err = rest.TransportFor(shared.Config)
	s.Expect(err).NotTo(HaveOccurred())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	s.t.Cleanup(server.Close)
	return " --server " + server.URL
}

func TestAnAPIServerRestartIsRiddenOut(t *testing.T) {
	s := newStage(t)
	s.apply(widget("a", unready))
	readiness := s.as("reader", "{apiGroups: [example.com], resources: [widgets], verbs: [list, watch]}").start("wait widget/a").says("Progressing")
	deletion := s.start("wait widgets --all --for delete").says("not being deleted")

	s.Expect(shared.RestartAPIServer(t.Context())).To(Succeed())
	readiness.says("lost touch").says("Watching again")
	deletion.says("lost touch").says("Watching again")
	s.apply(widget("a", ready))
	readiness.exits(0)
	s.kubectl("delete widget a")
	s.Expect(string(deletion.exits(0).stderr.Contents())).NotTo(ContainSubstring("no longer has the type"))
}

func TestWhatAnExpiredWatchMissedIsFound(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(widget("a", unready), widget("b", unready))
	missed, expire := context.WithCancel(t.Context())
	p := s.start("wait widgets --all -o json" + s.proxy(func(w http.ResponseWriter, r *http.Request) bool {
		if !r.URL.Query().Has("watch") {
			return false
		}
		<-missed.Done()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`)
		return true
	})).says("/b: Progressing")
	s.apply(widget("a", ready))
	s.kubectl("delete widget b")
	expire()
	s.Expect(p.exits(0).states()).To(Equal([]string{"a Ready"}))
}

func TestWhatCannotBeSeenIsNotDone(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.start("wait widget/a --for delete --timeout 5s" + s.proxy(func(w http.ResponseWriter, r *http.Request) bool {
		broken := strings.HasSuffix(r.URL.Path, "/widgets")
		if broken {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return broken
	})).exits(4).says("out of touch with the cluster").prints("Unknown +has not been read yet")

	s.start("wait widget/a --timeout 1s" + s.proxy(func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})).exits(4).says("cannot reach the cluster")
}

// Not parallel: a group that does not answer is news to every search for descendants.
func TestAnAggregatedAPIThatIsDownIsNoProofOfDeletion(t *testing.T) {
	s := newStage(t)
	const thing = "{apiVersion: down.example.com/v1, kind: Thing, metadata: {name: a}}"
	s.apply(widget("a", ready), `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.down.example.com},
  spec: {group: down.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: absent}}}`)
	t.Cleanup(func() { s.kubectl("delete --ignore-not-found apiservice v1.down.example.com") })
	s.Eventually(func() error { return s.start("status -f -", thing).cmd.Wait() }).Should(MatchError("exit status 4"))
	s.start("wait widget/a").exits(0)

	p := s.start("wait -f - --for delete", thing).says(`discovering API group "down.example.com"`).says("Unknown")
	s.kubectl("delete apiservice v1.down.example.com")
	p.exits(0)
}

func TestAKindMayComeAndGo(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	p := s.start("wait gadgets --all").says("the cluster has no type gadgets")
	s.define("Gadget", true)
	s.apply(object("Gadget", "a", unready))
	p.says("/a: Progressing")
	s.kubectl("delete crd gadgets.example.com")
	p.says("no longer has the type gadgets.example.com")
	s.define("Gadget", true)
	s.apply(object("Gadget", "b", ready))
	p.exits(0).prints("gadget.example.com/b +Ready")
}

func TestManyObjectsCostNoMoreRequestsOrLines(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	var manifests []string
	for i := range 60 {
		manifests = append(manifests, widget(fmt.Sprint("w", i), unready))
	}
	s.apply(manifests...)
	var requests atomic.Int32
	p := s.start("wait -f -"+s.proxy(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/widgets") {
			requests.Add(1)
		}
		return false
	}), manifests...).says("^Waiting: 0 of 60 objects done")
	s.apply(strings.ReplaceAll(strings.Join(manifests, "\n---\n"), unready, ready))
	s.Expect(string(p.exits(0).stderr.Contents())).To(MatchRegexp(`^(Waiting: .*\n)+$`))
	s.Expect(requests.Load()).To(BeEquivalentTo(2), "one list and one watch")
}
