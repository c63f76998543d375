package sandbox

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
)

func TestWhichEtcdReportsWatchProgress(t *testing.T) {
	for etcd, want := range map[string]bool{"3.4.16": false, "3.4.31": true, "3.5.0": false, "3.5.12": false, "3.5.13": true, "3.7.4": true} {
		if got := reportsWatchProgress(version.MustParseGeneric(etcd)); got != want {
			t.Errorf("etcd %s: got %t, want %t", etcd, got, want)
		}
	}
}
