package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// startEtcd returns the flags with which kube-apiserver uses this etcd.
func (c *Cluster) startEtcd(ctx context.Context) (flags []string, err error) {
	address, errClient := c.ReserveAddress()
	peer, errPeer := c.ReserveAddress()
	if err := errors.Join(errClient, errPeer); err != nil {
		return nil, err
	}
	url := "http://" + address
	c.etcd = &server{
		name: "etcd",
		args: []string{
			"--data-dir=" + c.path("etcd"),
			"--listen-client-urls=" + url,
			"--advertise-client-urls=" + url,
			"--listen-peer-urls=http://" + peer,
		},
		// The user's own ETCD_ variables are dropped. A version that lacks one of our settings
		// ignores the variable, but would refuse the flag.
		env: append(environWithout("ETCD_"),
			"ETCD_UNSAFE_NO_FSYNC=true",
			"ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH,
			// kube-apiserver waits 3 s for the cache of a quiet kind to catch up, and cannot ask an old etcd for that.
			"ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=1s",
		),
		ready: func(ctx context.Context) error { return probe(ctx, url+"/health") },
	}
	if err := c.startServer(ctx, c.etcd); err != nil {
		return nil, err
	}

	v, err := etcdVersionAt(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("reading etcd's version: %w", err)
	}
	flags = []string{"--etcd-servers=" + url}
	if !reportsWatchProgress(v) {
		// With WatchList on, a watch that names no resourceVersion is served as a streamed list, which fails on this etcd.
		flags = append(flags, "--feature-gates=WatchList=false")
	}
	return flags, nil
}

func etcdVersionAt(ctx context.Context, url string) (*version.Version, error) {
	var body strings.Builder
	if err := fetch(ctx, url+"/version", &body, 1<<20); err != nil {
		return nil, err
	}
	var versions struct {
		Server string `json:"etcdserver"`
	}
	if err := json.Unmarshal([]byte(body.String()), &versions); err != nil {
		return nil, err
	}
	return version.ParseGeneric(versions.Server)
}

// reportsWatchProgress reports whether kube-apiserver trusts this etcd to say, when asked, how far a watch has got.
func reportsWatchProgress(etcd *version.Version) bool {
	if etcd.LessThan(version.MajorMinor(3, 5)) {
		return etcd.AtLeast(version.MustParseGeneric("3.4.31"))
	}
	return etcd.AtLeast(version.MustParseGeneric("3.5.13"))
}
