package subscriber

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
)

const (
	objectName      = "$(OBJECT_NAME)"
	objectNamespace = v1alpha1.ObjectNamespace

	documentVolume    = "interlock-document"
	documentDirectory = "/var/run/interlock"
	documentFile      = "document.json"

	hookLabel = "interlock.dev/hook"
	// ttlAnnotation keeps ttlSecondsAfterFinished until the Job's result is stored.
	ttlAnnotation = "interlock.dev/ttl-seconds-after-finished"
)

var errNoNamespace = errors.New("job.namespace is " + objectNamespace + ", but the object is cluster-scoped; name a namespace")

// namespaceFor is empty if the Job is to run beside an object whose namespace is.
func (j *Jobs) namespaceFor(hook *match.Hook, ofObject string) string {
	if hook.Spec.Job.Namespace == objectNamespace {
		return cmp.Or(hook.Namespace, ofObject)
	}
	return cmp.Or(hook.Namespace, hook.Spec.Job.Namespace, j.namespace)
}

// namesFor signs a LocalHook's Jobs so that Hooks still hold them. Else a tenant could run any Pod past an approval.
func (j *Jobs) namesFor(hook *match.Hook) match.JobNames {
	if hook.IsLocal() {
		return j.names.Local()
	}
	return j.names
}

// jobFor returns hook's Job for object, suspended.
func jobFor(hook *match.Hook, object v1alpha1.ObjectReference, namespace, name string) (*batchv1.Job, error) {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{hookLabel: hook.Name}}}
	if err := decodeJobSpec(hook.Spec.Job.Spec.Raw, object, &job.Spec); err != nil {
		return nil, fmt.Errorf("job.spec is not the spec of a Job: %w", err)
	}
	job.Spec.Suspend = new(true)

	if object.APIVersion == "v1" && object.Kind == "PersistentVolumeClaim" {
		// Even a Pod that has ended keeps the claim that it mounts from going.
		job.Spec.TTLSecondsAfterFinished = cmp.Or(job.Spec.TTLSecondsAfterFinished, new(int32(0)))
	}
	if ttl := job.Spec.TTLSecondsAfterFinished; ttl != nil && *ttl >= 0 {
		job.Annotations, job.Spec.TTLSecondsAfterFinished = map[string]string{ttlAnnotation: strconv.Itoa(int(*ttl))}, nil
	}

	pod := &job.Spec.Template.Spec
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyNever)
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: documentVolume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}})
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			if err := equip(&containers[i], object); err != nil {
				return nil, err
			}
		}
	}
	return job, nil
}

// decodeJobSpec expands decoded strings and not the source, so that no name can become structure.
func decodeJobSpec(source []byte, object v1alpha1.ObjectReference, into *batchv1.JobSpec) error {
	var spec any
	if err := json.Unmarshal(source, &spec); err != nil {
		return err
	}
	expanded, err := json.Marshal(expand(spec, "", strings.NewReplacer(objectName, object.Name, objectNamespace, object.Namespace)))
	if err != nil {
		return err
	}
	unknown, err := kjson.UnmarshalStrict(expanded, into)
	return errors.Join(append(unknown, err)...)
}

// expand replaces the variables in what field holds, except where the kubelet will: it would read the result again.
func expand(value any, field string, variables *strings.Replacer) any {
	switch v := value.(type) {
	case string:
		return variables.Replace(v)
	case []any:
		for i := range v {
			v[i] = expand(v[i], field, variables)
		}
	case map[string]any:
		for key := range v {
			if byKubelet := key == "command" || key == "args" || key == "subPathExpr" || field == "env" && key == "value"; !byKubelet {
				v[key] = expand(v[key], key, variables)
			}
		}
	}
	return value
}

var (
	plainName = regexp.MustCompile(`^[\w.:-]*$`)
	// scriptFlag is what comes before a script in `sh -c`, `bash -euc` and the like.
	scriptFlag = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
)

func scriptOf(container *corev1.Container) string {
	words := slices.Concat(container.Command, container.Args)
	if i := slices.IndexFunc(words, scriptFlag.MatchString); i >= 0 && i+1 < len(words) {
		return words[i+1]
	}
	return ""
}

// equip gives a container the variables and the document.
func equip(container *corev1.Container, object v1alpha1.ObjectReference) error {
	if strings.Contains(scriptOf(container), objectName) && !plainName.MatchString(object.Name) {
		return fmt.Errorf(`container %s has %s in a script, where this object's name could run as code; write "$OBJECT_NAME" there`, container.Name, objectName)
	}
	// They come first, so that the container's own can refer to them. The kubelet reads $$ as a plain $.
	container.Env = slices.Insert(container.Env, 0,
		corev1.EnvVar{Name: "OBJECT_NAME", Value: strings.ReplaceAll(object.Name, "$", "$$")},
		corev1.EnvVar{Name: "OBJECT_NAMESPACE", Value: object.Namespace})
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: documentVolume, MountPath: documentDirectory, ReadOnly: true})
	container.TerminationMessagePolicy = cmp.Or(container.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
	return nil
}

// documentSecret has the Job's name, and goes with it.
func documentSecret(job *batchv1.Job, document []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: job.Namespace, Name: job.Name, Labels: map[string]string{hookLabel: job.Labels[hookLabel]},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: batchv1.SchemeGroupVersion.String(), Kind: "Job", Name: job.Name, UID: job.UID}},
		},
		Immutable: new(true),
		Data:      map[string][]byte{documentFile: document},
	}
}
