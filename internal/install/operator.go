package install

import (
	"context"
	"encoding/json"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const operatorAnnotation = "interlock.dev/operator"

// Operator is how the replica that started last was set up. It is on record, so that `interlock doctor` need not be told.
type Operator struct {
	User        string   `json:"user"`
	Namespace   string   `json:"namespace"`
	Features    []string `json:"jobs"`
	LeaderElect bool     `json:"leaderElect,omitempty"`
	// History is set if it has a --history-url.
	History bool `json:"history,omitempty"`
}

// Record stores o with the installation.
func (o Operator) Record(ctx context.Context, c client.Client) error {
	content, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return annotateCRD(ctx, c, anchorName, operatorAnnotation, new(string(content)))
}

// Operator reports false if none has ever started.
func (i Installation) Operator() (o Operator, found bool) {
	found = json.Unmarshal([]byte(i.operator), &o) == nil
	return o, found
}
