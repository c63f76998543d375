package engine

import (
	"errors"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// deleteSeries removes a controller's series, which controller-runtime would keep for ever.
func deleteSeries(controller string) {
	for _, family := range controllerFamilies() {
		family.DeletePartialMatch(prometheus.Labels{"controller": controller})
	}
}

type metricFamily interface {
	DeletePartialMatch(prometheus.Labels) int
}

// controllerFamilies finds the metric vectors that controller-runtime does not export.
// A registry answers a second registration of a metric with the collector that made the first.
var controllerFamilies = sync.OnceValue(func() []metricFamily {
	var families []metricFamily
	for _, desc := range registeredDescs() {
		if s := desc.String(); !strings.Contains(s, `"controller_runtime_`) && !strings.Contains(s, `"workqueue_`) {
			continue
		}
		if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](metrics.Registry.Register(duplicate{desc})); ok {
			if family, ok := taken.ExistingCollector.(metricFamily); ok {
				families = append(families, family)
			}
		}
	}
	return families
})

func registeredDescs() []*prometheus.Desc {
	registry, ok := metrics.Registry.(prometheus.Collector)
	if !ok {
		return nil
	}
	described := make(chan *prometheus.Desc)
	go func() {
		defer close(described)
		registry.Describe(described)
	}()
	var descs []*prometheus.Desc
	for desc := range described {
		descs = append(descs, desc)
	}
	return descs
}

// duplicate is a collector that claims a metric which is already registered.
type duplicate struct{ desc *prometheus.Desc }

func (d duplicate) Describe(descs chan<- *prometheus.Desc) { descs <- d.desc }
func (duplicate) Collect(chan<- prometheus.Metric)         {}
