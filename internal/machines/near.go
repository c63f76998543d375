package machines

import (
	"fmt"
	"strings"
)

// minEnding excludes short numeric segments, which instances of different scale sets have in common.
const minEnding = 4

// ending is the last segment of an ID on one API server. IDs that share one are never linked for that, only pointed out.
type ending struct {
	server  *server
	segment string
}

func endingOf(server *server, id string) (ending, bool) {
	id = strings.TrimRight(id, "/")
	segment := strings.ToLower(id[strings.LastIndex(id, "/")+1:])
	return ending{server, segment}, len(segment) >= minEnding
}

func (l links) indexNearMisses() {
	for _, m := range l.machines {
		if end, ok := endingOf(l.servers[m.cluster], m.providerID); ok && !m.refused && len(l.nodes[l.instanceOf(m)]) == 0 {
			l.unlinkedMachines[end] = append(l.unlinkedMachines[end], m)
		}
	}
	for server := range l.clustersByServer() {
		for _, n := range server.nodes {
			if end, ok := endingOf(server, n.providerID); ok && !l.claimed(server, n) {
				l.unlinkedNodes[end] = append(l.unlinkedNodes[end], n)
			}
		}
	}
}

// nearNode is the end of the message of a machine that has no Node. It is empty if none comes near.
func (l links) nearNode(m *machine) string {
	end, _ := endingOf(l.servers[m.cluster], m.providerID)
	if nodes := l.unlinkedNodes[end]; len(nodes) > 0 {
		return fmt.Sprintf("; a near miss: it has %q, and Node %s has %q", m.providerID, nodes[0].name, nodes[0].providerID)
	}
	return ""
}

// nearMachine is nearNode for a Node that has no machine.
func (l links) nearMachine(server *server, n node) string {
	end, _ := endingOf(server, n.providerID)
	if machines := l.unlinkedMachines[end]; len(machines) > 0 {
		return fmt.Sprintf("; a near miss: %s %s/%s has %q", machines[0].kind, machines[0].namespace, machines[0].name, machines[0].providerID)
	}
	return ""
}
