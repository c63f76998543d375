package main

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"interlock.dev/interlock/internal/readiness"
)

var labels = []readiness.State{readiness.Ready, readiness.Progressing, readiness.Failed, readiness.Suspended, readiness.Unknown}

// example is a line of the corpus. Its ID may give the answer away, so a judge sees only Object.
type example struct {
	ID       string          `json:"id"`
	Expected readiness.State `json:"expected"`
	Object   map[string]any  `json:"object"`
}

func readCorpus(r io.Reader) ([]example, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	var corpus []example
	for i, line := range strings.Split(string(data), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		var e example
		// Unlike the standard library, this keeps integers integers, as a client does.
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		if e.Object == nil || !slices.Contains(labels, e.Expected) {
			return nil, fmt.Errorf(`line %d: it needs "object", and "expected" with one of %v`, i+1, labels)
		}
		corpus = append(corpus, e)
	}
	if len(corpus) == 0 {
		return nil, errors.New("it has no cases")
	}
	return corpus, nil
}

func (e example) object() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: e.Object}
}

// vendor is the domain of an API group. Its groups share their habits, so they are never split.
type vendor string

func (e example) vendor() vendor {
	parts := strings.Split(e.object().GroupVersionKind().Group, ".")
	return vendor(strings.Join(parts[max(0, len(parts)-2):], "."))
}

// folds is the number of groups into which vendors are dealt, to show how much they differ.
const folds = 5

func (v vendor) fold() int {
	sum := sha256.Sum256([]byte(v))
	return int(binary.BigEndian.Uint64(sum[:]) % folds)
}
