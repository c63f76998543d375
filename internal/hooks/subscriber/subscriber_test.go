package subscriber

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/hooks/hookrun"
)

func TestASubscriberIsAskedAgainBeforeItsDeadline(t *testing.T) {
	const second, minute = time.Second, time.Minute
	for timeout, want := range map[time.Duration][]time.Duration{
		25 * second: {0, 22 * second},
		12 * minute: {0, 5 * minute, 10 * minute, 12*minute - 3*second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			began := time.Now()
			var calls []time.Duration
			poll(ctx, second, 15*second, func(hookrun.Report) {}, func() (hookrun.Report, time.Duration) {
				if calls = append(calls, time.Since(began)); len(calls) == len(want) {
					return hookrun.Report{State: hookrun.Done}, 0
				}
				return hookrun.Report{State: hookrun.Waiting}, time.Hour
			})
			NewWithT(t).Expect(calls).To(Equal(want))
		})
	}
}

func TestCallsToOneSubscriberAreCappedForEachNamespaceAndInAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, slots := NewWithT(t), &callSlots{}
		var releases []func()
		take := func(url, namespace string) (n int) {
			for ; ; n++ {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				release, err := slots.acquire(ctx, url, namespace)
				if cancel(); err != nil {
					return n
				}
				releases = append(releases, release)
			}
		}
		g.Expect([]int{take("a", "one"), take("a", "two"), take("a", "three"), take("b", "one")}).To(Equal([]int{16, 16, 0, 16}))
		for _, release := range releases {
			release()
		}
		g.Expect(slots.inUse).To(BeEmpty())
	})
}

// pod is a Pod with that YAML as the rest of it.
func pod(t *testing.T, rest string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, "+rest+"}"), object)).To(Succeed())
	return object
}

func TestADocumentShrinksToItsLimit(t *testing.T) {
	g, large := NewWithT(t), pod(t, "metadata: {name: db}, data: "+strings.Repeat("x", 1000))
	d := document{Object: large, OldObject: large}
	g.Expect(d.encode(3000)).To(And(ContainSubstring(`"oldObject":{`), Not(ContainSubstring("truncated"))))
	g.Expect(d.encode(2000)).To(And(ContainSubstring("xxx"), ContainSubstring(`"oldObject":null`), ContainSubstring(`"truncated":true`)))
	g.Expect(d.encode(1000)).To(And(Not(ContainSubstring("xxx")), ContainSubstring(`"name":"db"`), ContainSubstring(`"truncated":true`)))
}
