package demo

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const backupTakes = 4 * time.Second

// backupService is an HTTP subscriber. The sandbox's volumes hold no data, so its work is only to take time.
type backupService struct {
	log io.Writer

	mu sync.Mutex
	// started is keyed by run, since Interlock calls again and again until the answer is final.
	started map[string]time.Time
}

func newBackupService(log io.Writer) *backupService {
	return &backupService{log: log, started: map[string]time.Time{}}
}

func (b *backupService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Run    string                       `json:"run"`
		Object metav1.PartialObjectMetadata `json:"object"`
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, "the body is not a hook's call: "+err.Error(), http.StatusBadRequest)
		return
	}
	claim := call.Object.Namespace + "/" + call.Object.Name
	code, message := http.StatusOK, "backed up "+claim
	if percent := b.progress(call.Run); percent < 100 {
		code, message = http.StatusAccepted, fmt.Sprintf("backing up %s, %d%%", claim, percent)
		w.Header().Set("Retry-After", "1")
	}
	fmt.Fprintf(b.log, "  [backup service] %d %s\n", code, message)
	w.WriteHeader(code)
	fmt.Fprint(w, message)
}

// progress starts the run's backup if need be, and returns how far it is, in percent.
func (b *backupService) progress(run string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, ok := b.started[run]; !ok {
		b.started[run] = time.Now()
	}
	return int(100 * time.Since(b.started[run]) / backupTakes)
}
