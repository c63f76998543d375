package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  - {level: %s, verbs: [create, update, patch, delete, deletecollection]}
  - {level: Metadata}
`

func (c *Cluster) auditFlags() ([]string, error) {
	policy := c.path("audit-policy.yaml")
	writes := auditv1.LevelMetadata
	if c.opts.AuditWrites {
		writes = auditv1.LevelRequestResponse
	}
	return []string{
		"--audit-policy-file=" + policy,
		"--audit-log-path=" + c.path("audit.log"),
		"--audit-log-maxsize=10000", // megabytes: rotation would hide events
	}, os.WriteFile(policy, fmt.Appendf(nil, auditPolicy, writes), 0o600)
}

// AuditEvents returns the requests answered so far, oldest first. A watch appears when it starts
// and again when it ends. An event is written just after its response, so poll for the latest.
func (c *Cluster) AuditEvents() ([]auditv1.Event, error) {
	if !c.opts.Audit {
		return nil, errors.New("the sandbox keeps no audit log: start it with Options.Audit")
	}
	f, err := os.Open(c.path("audit.log"))
	if err != nil {
		return nil, err
	}
	defer f.Close()

	var events []auditv1.Event
	for decoder := json.NewDecoder(f); ; {
		var event auditv1.Event
		switch err := decoder.Decode(&event); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF): // the last may be half written
			return events, nil
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", f.Name(), err)
		}
		events = append(events, event)
	}
}
