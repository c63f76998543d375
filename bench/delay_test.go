package bench

import (
	"bytes"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"
)

// chunksInFlight, of up to 32 KiB each, are so many that a delay line adds latency and does not limit bandwidth.
const chunksInFlight = 4096

// kubeconfigAt returns a kubeconfig that reaches the API server with that round trip added. The controllers keep their own.
func (r *rig) kubeconfigAt(roundTrip time.Duration) string {
	if roundTrip == 0 {
		return r.Kubeconfig
	}
	config, err := clientcmd.LoadFromFile(r.Kubeconfig)
	r.must(err)
	for _, cluster := range config.Clusters {
		cluster.Server = "https://" + delayLine(r.b, strings.TrimPrefix(cluster.Server, "https://"), roundTrip)
	}
	path := filepath.Join(r.b.TempDir(), "kubeconfig")
	r.must(clientcmd.WriteToFile(*config, path))
	return path
}

// delayLine returns the address of a TCP proxy on loopback, which holds each byte to and from server for half of roundTrip.
func delayLine(tb testing.TB, server string, roundTrip time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server)
			if err != nil {
				_ = near.Close() // which the client reports
				continue
			}
			go relay(far, near, roundTrip/2)
			go relay(near, far, roundTrip/2)
		}
	}()
	return listener.Addr().String()
}

// relay goes on reading while earlier chunks wait, so that their delays overlap as on a wire.
func relay(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, chunksInFlight)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			chunks <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		_, _ = to.Write(c.data) // the relay the other way sees the same failure, and closes from
	}
	_ = to.Close()
}

func TestADelayLineHoldsBytesForItsRoundTrip(t *testing.T) {
	g := NewWithT(t)
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	g.Expect(err).NotTo(HaveOccurred())
	defer echo.Close()
	go func() {
		if conn, err := echo.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	conn, err := net.Dial("tcp", delayLine(t, echo.Addr().String(), farApart))
	g.Expect(err).NotTo(HaveOccurred())
	defer conn.Close()

	sent, began := bytes.Repeat([]byte("0123456789"), 10_000), time.Now()
	g.Expect(conn.Write(sent)).To(Equal(len(sent)))
	got := make([]byte, len(sent))
	g.Expect(io.ReadFull(conn, got)).To(Equal(len(sent)))
	g.Expect(bytes.Equal(got, sent)).To(BeTrue())
	g.Expect(time.Since(began)).To(BeNumerically(">=", farApart))
}
