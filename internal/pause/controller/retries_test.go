package controller

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestRetriesDoubleUpToAMinute(t *testing.T) {
	var s retryState
	now := time.Now()
	for _, seconds := range []float64{1, 2, 4, 8, 16, 32, 60, 60} {
		s = s.again(now)
		NewWithT(t).Expect(s.retryAt.Sub(now).Seconds()).To(Equal(seconds))
	}
}
