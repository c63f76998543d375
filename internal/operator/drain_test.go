package operator

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/leaderelection"

	"interlock.dev/interlock/internal/webhook"
)

func TestReplicaThatIsStoppedAnswersAWhileAndEndsEachConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		stopping, stop := context.WithCancel(t.Context())
		server, serving := newWebhookServer(stopping, endpoint{}, &webhook.Certificates{}), withDelayedCancel(stopping, drainTime)
		server.Register("/hook", http.NotFoundHandler())
		connection := func() string {
			answer := httptest.NewRecorder()
			server.WebhookMux().ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/hook", nil))
			return answer.Header().Get("Connection")
		}
		g.Expect(connection()).To(BeEmpty())

		stop()
		stopped := time.Now()
		g.Expect(connection()).To(Equal("close"))
		<-serving.Done()
		g.Expect(time.Since(stopped)).To(Equal(drainTime))
	})
}

func TestFollowerTakesTheLeaseInTimeToWorkWithinTwentySeconds(t *testing.T) {
	// It may be one look late in seeing the last renewal, and one in seeing the lease run out.
	look := time.Duration(float64(retryPeriod) * (1 + leaderelection.JitterFactor))
	NewWithT(t).Expect(look + leaseDuration + look).To(BeNumerically("<", 17*time.Second))
}
