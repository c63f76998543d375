package chaos

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"interlock.dev/interlock/test/chaos/check"
)

// runPods stands for the kubelet and the containers of the hooks' Jobs. Every second, it ends the Pods that wait.
func (w *world) runPods() {
	for pause(w.ctx, time.Second) {
		waiting, _ := list[corev1.Pod](w.ctx, w.admin, pods+"?fieldSelector=status.phase=Pending&labelSelector="+batchv1.JobNameLabel)
		for _, pod := range waiting {
			w.runPod(pod)
		}
	}
}

// runPod reads the Job's document, which counts as a call. If a request fails, the Pod is still there for the next turn.
func (w *world) runPod(pod corev1.Pod) {
	var document corev1.Secret
	var call struct {
		check.Call
		Attempt int
	}
	raw, err := send(w.ctx, w.admin, "GET", secrets+"/"+pod.Labels[batchv1.JobNameLabel], "")
	if err != nil || json.Unmarshal(raw, &document) != nil {
		return
	}
	call.Body = document.Data["document.json"]
	if err := json.Unmarshal(call.Body, &call); err != nil {
		w.t.Errorf("The document of Pod %s cannot be read: %v", pod.Name, err)
	}

	// For half of the objects, the first attempt fails.
	hash := fnv.New64()
	fmt.Fprint(hash, call.Object.Name)
	phase, code := corev1.PodFailed, 1
	if call.Attempt > 1 || source(hash.Sum64()).IntN(2) == 0 {
		phase, code, call.Finished = corev1.PodSucceeded, 0, time.Now()
	}
	w.server.record(call.Call)
	_, _ = send(w.ctx, w.admin, "PATCH", pods+"/"+pod.Name+"/status",
		fmt.Sprintf(`{status: {phase: %s, containerStatuses: [{name: work, state: {terminated: {exitCode: %d}}}]}}`, phase, code))
}
