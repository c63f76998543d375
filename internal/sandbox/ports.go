package sandbox

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// These are below the ports that kernels hand out by themselves.
const firstPort, lastPort = 20_000, 32_000

// ReserveAddress returns a loopback address on which a program of this cluster can listen, also after a restart.
//
// A port that is merely free can be given to anyone in the seconds before the program binds it. So it comes from
// a range that the kernel leaves alone, and other sandboxes keep off it while we hold the UDP port of that number.
func (c *Cluster) ReserveAddress() (string, error) {
	var err error
	for range 100 {
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(lastPort-firstPort)))
		var token net.PacketConn
		if token, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		var trial net.Listener
		if trial, err = net.Listen("tcp", address); err != nil {
			token.Close()
			continue
		}
		c.mu.Lock()
		c.reservations = append(c.reservations, token)
		c.mu.Unlock()
		return address, trial.Close()
	}
	return "", fmt.Errorf("finding a free port from %d to %d: %w", firstPort, lastPort, err)
}
