package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkWaitRequests counts a wait's requests for 10 objects and for 1,000, by --all and by -f. One object is
// never ready, so that the watch and the search for Events are counted too.
func BenchmarkWaitRequests(b *testing.B) {
	r := startBare(b, sandbox.Options{Audit: true})
	requests := func(n int) (all, files int) {
		namespace := fmt.Sprint("of-", n)
		r.fill(namespace, n)
		r.setReady(namespace, 0, "False")
		var manifests bytes.Buffer
		for i := range n {
			r.must(json.NewEncoder(&manifests).Encode(widget(namespace, i, "True")))
		}
		return r.requestsOf(namespace+"-all", nil, "widgets", "--all", "-n", namespace), r.requestsOf(namespace+"-files", manifests.Bytes(), "-f", "-")
	}
	fewAll, fewFiles := requests(10)
	manyAll, manyFiles := requests(1000)
	b.Logf("requests for 10 and 1,000 objects: %d and %d by --all, %d and %d by -f", fewAll, manyAll, fewFiles, manyFiles)
	atMost(b, 0, float64(max(manyAll-fewAll, manyFiles-fewFiles)), "more-requests", "more requests for 1,000 objects than for 10, paging aside")
}

// requestsOf counts the requests of a wait that times out, but for the later pages of a list.
func (r *rig) requestsOf(name string, stdin []byte, args ...string) int {
	user, err := r.User(name, "system:masters")
	r.must(err)
	cmd := user.Interlock(r.ctx, append([]string{"wait", "--timeout", "5s"}, args...)...)
	cmd.Stdin = bytes.NewReader(stdin)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 3 {
		r.b.Fatalf("%s did not time out:\n%s", cmd, out)
	}
	requests := sets.New[types.UID]()
	r.await("the audit log to show the last request, which is for Events", func() (last bool) {
		events, err := r.AuditEvents()
		r.must(err)
		for _, e := range events {
			if e.User.Username == name && !strings.Contains(e.RequestURI, "continue=") {
				requests.Insert(e.AuditID)
				last = last || strings.Contains(e.RequestURI, "/events")
			}
		}
		return last
	})
	return requests.Len()
}
