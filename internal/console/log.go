package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/text"
)

const (
	logLines = 500
	maxLog   = 256 << 10
)

// containerLog has the end of a container's log, or why there is none.
type containerLog struct{ pod, container, text, problem string }

// showLog reads the log of a Hook's Job with the user's rights. The run itself has only the end of one that failed.
func showLog(w http.ResponseWriter, r *http.Request, u *user) error {
	run, _, err := findRun(r, u)
	if err != nil {
		return err
	}
	step := hookrun.StepOf(run, r.Form.Get("hook"))
	if step == nil || step.Job.Name == "" {
		return errNoSuchPage
	}
	logs, err := readLogs(r.Context(), u, step.Job)
	if apierrors.IsForbidden(err) {
		return problem{
			status: http.StatusForbidden, title: "You may not read this log", cause: serverMessage(err),
			cure: fmt.Sprintf("Ask for the role `view` in namespace %s. If the Job fails, its run shows the end of the log.", step.Job.Namespace),
		}
	} else if err != nil {
		return err
	}
	return render(w, r, http.StatusOK, logPage(run, step, logs))
}

// readLogs reads the containers of the Job's latest Pod.
func readLogs(ctx context.Context, u *user, job v1alpha1.JobReference) (logs []containerLog, _ error) {
	pods := u.pods.Pods(job.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: batchv1.ControllerUidLabel + "=" + string(job.UID), Limit: 100})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	pod := slices.MaxFunc(list.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		log := containerLog{pod: pod.Name, container: container.Name}
		result := pods.GetLogs(pod.Name, &corev1.PodLogOptions{Container: container.Name, TailLines: new(int64(logLines)), LimitBytes: new(int64(maxLog))}).Do(ctx)
		content, _ := result.Raw()
		if err := result.Error(); apierrors.IsForbidden(err) {
			return nil, err
		} else if err != nil {
			log.problem = err.Error()
		} else {
			log.text = visibleLines(string(content))
		}
		logs = append(logs, log)
	}
	return logs, nil
}

func visibleLines(s string) string {
	var b strings.Builder
	for line := range strings.Lines(s) {
		b.WriteString(text.Visible(strings.TrimRight(line, "\r\n")) + "\n")
	}
	return b.String()
}
