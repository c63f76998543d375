package run

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhichTaintEvicts(t *testing.T) {
	now := time.Now()
	taint := corev1.Taint{Key: "unreachable", Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.NewTime(now.Add(-time.Minute)))}
	tolerated := func(seconds *int64) []corev1.Toleration {
		return []corev1.Toleration{{Key: "unreachable", Operator: corev1.TolerationOpExists, TolerationSeconds: seconds}}
	}
	for name, tc := range map[string]struct {
		taint       corev1.Taint
		tolerations []corev1.Toleration
		want        bool
	}{
		"one that is not tolerated":             {taint, nil, true},
		"one whose toleration has run out":      {taint, tolerated(new(int64(30))), true},
		"not one that is still tolerated":       {taint, tolerated(new(int64(300))), false},
		"not one that is tolerated for ever":    {taint, tolerated(nil), false},
		"not one that only prevents scheduling": {corev1.Taint{Key: "full", Effect: corev1.TaintEffectNoSchedule}, nil, false},
	} {
		NewWithT(t).Expect(evicts(tc.taint, tc.tolerations, now)).To(Equal(tc.want), name)
	}
}
