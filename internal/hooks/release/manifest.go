package release

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/kube/manifest"
)

const (
	// maxID bounds the group, kind, namespace and name of a member together, which go into the run.
	maxID = 1024
	// MaxMemory bounds a manifest once it is parsed, and maxDocumentMemory one of its documents. A few bytes of YAML can be many values.
	MaxMemory, maxDocumentMemory = 48 << 20, 16 << 20
	bytesPerValue                = 64
)

var errTooLarge = fmt.Errorf("its manifest would take more than %d MiB of memory, or one object more than %d", MaxMemory>>20, maxDocumentMemory>>20)

// memoryFor estimates what YAML or JSON takes once it is parsed, by the characters that come with each value.
func memoryFor(text []byte) int {
	size := len(text)
	for _, c := range text {
		if c == '\n' || c == ',' || c == '{' || c == '[' {
			size += bytesPerValue
		}
	}
	return size
}

// Member is an object of a release, as its manifest gives it.
type Member struct {
	kube.ID
	Object *unstructured.Unstructured
	IsHook bool
	// Events are those of a hook, such as pre-upgrade.
	Events []string
}

// RunsIn reports whether m is a hook of operation.
func (m Member) RunsIn(operation v1alpha1.Operation) bool {
	name := strings.ToLower(string(operation))
	if operation == v1alpha1.OperationUninstall {
		name = "delete"
	}
	return slices.Contains(m.Events, "pre-"+name) || slices.Contains(m.Events, "post-"+name)
}

// isKept reports whether Helm leaves m in place when it drops out of the release.
func (m Member) isKept() bool {
	return strings.EqualFold(strings.TrimSpace(m.Object.GetAnnotations()["helm.sh/resource-policy"]), "keep")
}

// Manifest has the objects and hooks of one revision. It is shared, and never changed. Nil is an empty one.
type Manifest struct {
	members []Member
	byID    map[kube.ID][]Member
	// Memory is about how many bytes it takes.
	Memory int
}

// Parse reads the objects of a release in namespace. Its errors never quote them, since some are Secrets.
func (c Content) Parse(namespace string, clusterScoped func(schema.GroupKind) bool) (*Manifest, error) {
	m := &Manifest{byID: map[kube.ID][]Member{}}
	add := func(part, documents string, member Member) error {
		return m.eachObject(documents, func(object *unstructured.Unstructured) error {
			object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
			if clusterScoped(object.GroupVersionKind().GroupKind()) {
				object.SetNamespace("")
			}
			member.ID, member.Object = kube.IDOf(object), object
			member.Name = cmp.Or(member.Name, generatedName(object))
			if len(m.members) == MaxObjects {
				return errTooManyObjects
			} else if member.Kind == "" || len(fmt.Sprint(member.Group, member.ID)) > maxID {
				return fmt.Errorf("an object in its %s has no kind, or a name that is too long", part)
			} else if object.GetName()+object.GetGenerateName() == "" {
				return nil // The API server would refuse it. As a member, it would stand for every name.
			}
			m.members, m.byID[member.ID] = append(m.members, member), append(m.byID[member.ID], member)
			return nil
		})
	}
	err := add("manifest", c.Manifest, Member{})
	for _, hook := range c.Hooks {
		m.Memory += len(hook.Events) * bytesPerValue
		if err == nil {
			err = add("hooks", hook.Manifest, Member{IsHook: true, Events: hook.Events})
		}
	}
	return m, err
}

// generatedName stands for all the names that the API server could give object.
func generatedName(object *unstructured.Unstructured) string { return object.GetGenerateName() + "*" }

func (m *Manifest) eachObject(documents string, visit func(*unstructured.Unstructured) error) error {
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(documents)))
	for number := 1; ; number++ {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if memoryFor(document) > maxDocumentMemory {
			return errTooLarge
		}
		if err == nil {
			err = manifest.CheckAliases(document)
		}
		if err == nil {
			document, err = yaml.YAMLToJSON(document)
		}
		m.Memory += memoryFor(document)
		if m.Memory > MaxMemory {
			return errTooLarge
		}
		object := &unstructured.Unstructured{}
		if err != nil || utiljson.Unmarshal(document, &object.Object) != nil {
			return fmt.Errorf("document %d of its manifest, or of a hook, is not the YAML of an object, or has too many aliases", number)
		}
		if object.IsList() {
			err = object.EachListItem(func(item runtime.Object) error { return visit(item.(*unstructured.Unstructured)) })
		} else if len(object.Object) > 0 {
			err = visit(object)
		}
		if err != nil {
			return err
		}
	}
}

// Members returns the objects, and then the hooks.
func (m *Manifest) Members() []Member {
	if m == nil {
		return nil
	}
	return m.members
}

// find returns the members that object could be.
func (m *Manifest) find(object *unstructured.Unstructured) []Member {
	if m == nil {
		return nil
	}
	id := kube.IDOf(object)
	generated := id
	generated.Name = generatedName(object)
	return slices.Concat(m.byID[id], m.byID[generated])
}

// object returns the last member of that ID which is no hook, or nil.
func (m *Manifest) object(id kube.ID) *unstructured.Unstructured {
	if m == nil {
		return nil
	}
	for _, member := range slices.Backward(m.byID[id]) {
		if !member.IsHook {
			return member.Object
		}
	}
	return nil
}
