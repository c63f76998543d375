package move

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

// Phase is how far a move has come.
type Phase string

const (
	// Copying can be rolled back: the source is whole.
	Copying Phase = "Copying"
	// Removing is past the point of no return.
	Removing Phase = "Removing"
	// Releasing has only the target left to deal with.
	Releasing Phase = "Releasing"
	// RollingBack cannot go forward again.
	RollingBack Phase = "RollingBack"
)

const (
	// journalVersion rises with any change that an older release would misread.
	journalVersion = 1

	headerKey, entriesKey, holderKey = "move.json", "objects.json.gz", "runner"
	maxEntriesBytes                  = 32 << 20
)

// header is the part of a journal that people can read.
type header struct {
	Version int         `json:"version"`
	ID      string      `json:"id"`
	Phase   Phase       `json:"phase"`
	Roots   []kube.ID   `json:"roots"`
	Target  identity    `json:"target"`
	User    string      `json:"user"`
	Since   metav1.Time `json:"since"`
}

// journal is a ConfigMap in the source. It names each object before the move touches it, and has none of their content.
// How far each one has come is in its annotation interlock.dev/move.
type journal struct {
	header
	entries []*Entry

	client client.Client
	key    client.ObjectKey
	// leaseHolder identifies this process once it has the lease. Each renewal appends a random text to it.
	leaseHolder string
	mu          sync.Mutex
	// stored has no resourceVersion while there is no ConfigMap.
	stored *corev1.ConfigMap
}

// journalKey is the same whenever the same roots are named, so that the API server admits one move of them.
func journalKey(roots []kube.ID) client.ObjectKey {
	roots = slices.Compact(slices.SortedFunc(slices.Values(roots), compareIDs))
	names, _ := json.Marshal(roots) // plain text
	key := client.ObjectKey{Name: fmt.Sprintf("interlock-move-%.8x", sha256.Sum256(names))}
	for _, root := range roots {
		key.Namespace = cmp.Or(key.Namespace, root.Namespace)
	}
	key.Namespace = cmp.Or(key.Namespace, metav1.NamespaceDefault)
	return key
}

// openJournal returns that of an earlier try, or else a new one, which has no phase and is not stored yet.
func (m *Mover) openJournal(ctx context.Context) (*journal, error) {
	target, err := m.Target.identity(ctx)
	if err != nil {
		return nil, err
	}
	j := &journal{client: m.Source.Client, key: journalKey(m.Roots), stored: &corev1.ConfigMap{}}
	switch err := j.client.Get(ctx, j.key, j.stored); {
	case apierrors.IsNotFound(err):
		j.header = header{Version: journalVersion, ID: strings.ToLower(rand.Text()[:10]), Roots: m.Roots, Target: target, User: m.User, Since: metav1.Now().Rfc3339Copy()}
		j.stored.ObjectMeta = metav1.ObjectMeta{
			Namespace: j.key.Namespace, Name: j.key.Name, Labels: map[string]string{claim.MoveAnnotation: j.ID},
			// So it passes Hooks as the move's other objects do, and gets no finalizer of theirs.
			Annotations: map[string]string{claim.LeavingAnnotation: "interlock"},
		}
		return j, nil
	case err != nil:
		return nil, fmt.Errorf("looking for the move's journal: %w", err)
	}
	if err := j.decode(); err != nil {
		return nil, fmt.Errorf("%s: %w", j, err)
	}
	if !j.Target.is(target) {
		return nil, fmt.Errorf("%s began to move these objects to another cluster, %s; finish that move, or roll it back, with that target", j.User, j.Target.Host)
	}
	return j, nil
}

func (j *journal) String() string { return "the journal in ConfigMap " + j.key.String() }

func (j *journal) exists() bool { return j.stored.ResourceVersion != "" }

func (j *journal) decode() error {
	err := json.Unmarshal([]byte(j.stored.Data[headerKey]), &j.header)
	if j.Version > journalVersion {
		return fmt.Errorf("it has format version %d, and this release reads up to %d; use a newer release", j.Version, journalVersion)
	}
	if err == nil && (j.ID == "" || !slices.Contains([]Phase{Copying, Removing, Releasing, RollingBack}, j.Phase)) {
		err = errors.New("it has no ID or phase")
	}
	var unzipped io.Reader
	if err == nil {
		unzipped, err = gzip.NewReader(bytes.NewReader(j.stored.BinaryData[entriesKey]))
	}
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unzipped, maxEntriesBytes)).Decode(&j.entries)
	}
	if err == nil && slices.Contains(j.entries, nil) {
		err = errors.New("an entry is empty")
	}
	if err != nil {
		return fmt.Errorf("it is damaged (%w); restore it from a backup", err)
	}
	return nil
}

// record stores the phase, and adds entries to those on record. It writes nothing if that changes nothing.
func (j *journal) record(ctx context.Context, phase Phase, entries []*Entry) error {
	byID := map[kube.ID]*Entry{}
	for _, e := range slices.Concat(j.entries, entries) {
		byID[e.ID] = &Entry{ID: e.ID, Version: e.Version, Action: e.Action, Depth: e.Depth}
	}
	j.entries = nil
	for _, e := range byID {
		j.entries = append(j.entries, e)
	}
	sortEntries(j.entries)

	next := j.header
	next.Phase = phase
	header, _ := json.MarshalIndent(next, "", "  ") // plain data
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	if err := errors.Join(json.NewEncoder(zipper).Encode(j.entries), zipper.Close()); err != nil {
		return err
	}
	err := j.write(ctx, func(c *corev1.ConfigMap) {
		c.Data[headerKey], c.BinaryData = string(header), map[string][]byte{entriesKey: zipped.Bytes()}
	})
	if err == nil {
		j.Phase = phase
	}
	return err
}
