package subscriber

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/internal/text"
)

const (
	logLines = 20
	// maxLogRead is generous, since what lies beyond it is the very end.
	maxLogRead = 256 << 10
	maxLogLine = 512
	maxLog     = 2 << 10
)

// failureLog returns the end of the log of the container that failed last, or else its termination message.
// A refusal does not wait long for it, and stands without it.
func (j *Jobs) failureLog(ctx context.Context, job *batchv1.Job) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	pods := j.pods.Pods(job.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(job.Spec.Selector), Limit: 100})
	if err != nil {
		return ""
	}
	pod, container := lastFailure(job, list.Items)
	if container == nil {
		return ""
	}
	var content []byte
	if stream, err := pods.GetLogs(pod, &corev1.PodLogOptions{Container: container.Name, TailLines: new(int64(logLines))}).Stream(ctx); err == nil {
		defer stream.Close()
		content, _ = io.ReadAll(io.LimitReader(stream, maxLogRead)) // a part is better than none
	}
	ended := container.State.Terminated
	return cmp.Or(tail(string(content)), tail(ended.Message), tail(ended.Reason))
}

func lastFailure(job *batchv1.Job, pods []corev1.Pod) (pod string, last *corev1.ContainerStatus) {
	for _, p := range pods {
		if !metav1.IsControlledBy(&p, job) {
			continue
		}
		// Within a Pod the first one counts, and sidecars come last: they are killed because of it.
		statuses := slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses)
		i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool {
			return s.State.Terminated != nil && s.State.Terminated.ExitCode != 0
		})
		if i >= 0 && (last == nil || last.State.Terminated.FinishedAt.Before(&statuses[i].State.Terminated.FinishedAt)) {
			pod, last = p.Name, &statuses[i]
		}
	}
	return pod, last
}

// tail returns the last lines of log that fit, safe for a terminal.
func tail(log string) string {
	var kept []string
	room := maxLog
	for _, line := range slices.Backward(strings.Split(log, "\n")) {
		if line = text.Clip(line, maxLogLine); line == "" {
			continue
		}
		if room -= len(line) + 1; room < 0 || len(kept) == logLines {
			break
		}
		kept = append(kept, line)
	}
	slices.Reverse(kept)
	return strings.Join(kept, "\n")
}
