package webhook

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	storagenames "k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// DecodeToSign reads the object of a request into typed, and also returns it as it was sent, to be amended.
// A signature names its object, and the API server would choose a generated name only after the webhook. So an object
// with no name gets one here, from at most maxPrefix characters of its generateName.
func DecodeToSign(request admission.Request, typed client.Object, maxPrefix int) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := cmp.Or(object.UnmarshalJSON(request.Object.Raw), utiljson.Unmarshal(request.Object.Raw, typed)); err != nil {
		return nil, err
	}
	if prefix := typed.GetGenerateName(); typed.GetName() == "" {
		typed.SetName(storagenames.SimpleNameGenerator.GenerateName(prefix[:min(len(prefix), maxPrefix)]))
		object.SetName(typed.GetName())
	}
	typed.SetNamespace(request.Namespace)
	return object, nil
}
