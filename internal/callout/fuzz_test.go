package callout

import (
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func FuzzRetryAfterIsFollowedUpToItsLimit(f *testing.F) {
	for _, header := range []string{"5", "4294967295", "4294967296", "-1", "soon", "Fri, 01 Jan 2027 00:00:30 GMT", "Fri, 31 Dec 9999 00:00:00 GMT", "Mon, 01 Jan 0001 00:00:00 GMT"} {
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		g, wait := NewWithT(t), retryAfter(header, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
		g.Expect(wait).To(BeNumerically("<=", maxRetryAfter))
		if seconds, err := strconv.Atoi(header); err == nil && seconds > 0 && header[0] != '+' {
			g.Expect(wait.Seconds()).To(Equal(min(float64(seconds), maxRetryAfter.Seconds())))
		}
	})
}
