// Package loopback serves HTTP on a free local port, as net/http/httptest does for tests.
package loopback

import (
	"net"
	"net/http"
)

// Serve serves handler until stop is called, which also cuts the calls in progress.
func Serve(handler http.Handler) (url string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }() // it ends with an error even when it is stopped
	return "http://" + listener.Addr().String(), func() { _ = server.Close() }, nil
}
