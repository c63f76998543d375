package sandbox

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"
)

// probeTimeout is generous, since a busy machine must not pass for a replica that is not ready.
const probeTimeout = 10 * time.Second

// Service stands for the Kubernetes Service in front of the operator's replicas. As kube-proxy does, it sends each
// new connection to one that is ready, and leaves open connections alone.
type Service struct {
	mu        sync.Mutex
	endpoints []*Operator
}

// StartService puts a Service at the operator's WebhookURL, and starts the operator again as the only replica behind
// it. The Service runs until the cluster stops.
func (o *Operator) StartService(ctx context.Context) (*Service, error) {
	o.Kill()
	c, s := o.Identity.cluster, &Service{endpoints: []*Operator{o}}
	listener, err := net.Listen("tcp", o.WebhookAddress)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.reservations = append(c.reservations, listener)
	c.mu.Unlock()
	if o.WebhookAddress, err = c.ReserveAddress(); err != nil {
		return nil, err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go s.forward(client)
		}
	}()
	o.Args = append(o.Args, "--webhook-bind-address", o.WebhookAddress)
	return s, o.Start(ctx)
}

// Add has a replica get connections whenever it is ready.
func (s *Service) Add(replica *Operator) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = append(s.endpoints, replica)
}

// Remove is what Kubernetes does to a Pod that is terminating, during its preStop sleep. Once it returns, the replica
// gets no new connection.
func (s *Service) Remove(replica *Operator) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = slices.DeleteFunc(s.endpoints, func(o *Operator) bool { return o == replica })
}

func (s *Service) forward(client net.Conn) {
	defer client.Close()
	server := s.connect()
	if server == nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(client, server)
}

// connect returns nil if no replica is ready, or if the one that says so does not listen.
func (s *Service) connect() net.Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	for _, i := range rand.Perm(len(s.endpoints)) {
		if replica := s.endpoints[i]; replica.ready(ctx) == nil {
			server, _ := net.Dial("tcp", replica.WebhookAddress)
			return server
		}
	}
	return nil
}
