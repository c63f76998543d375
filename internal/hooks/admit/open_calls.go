package admit

import (
	"sync"
)

// These are low because each open call takes one of the API server's fairness seats from other users. One namespace gets
// only half, so that it cannot make the others wait by Retry-After.
const maxOpenCalls, maxOpenCallsInNamespace = 32, 16

// openCalls counts the calls that wait for their run.
type openCalls struct {
	mu          sync.Mutex
	total       int
	inNamespace map[string]int
}

// enter reports whether there is room for one more. If so, leave must follow.
func (c *openCalls) enter(namespace string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total == maxOpenCalls || c.inNamespace[namespace] == maxOpenCallsInNamespace {
		return false
	}
	if c.inNamespace == nil {
		c.inNamespace = map[string]int{}
	}
	c.total++
	c.inNamespace[namespace]++
	return true
}

func (c *openCalls) leave(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total--
	c.inNamespace[namespace]--
	if c.inNamespace[namespace] == 0 {
		delete(c.inNamespace, namespace)
	}
}
