package main

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// In a real project, controller-gen writes the DeepCopyObject methods and crds.yaml.

var groupVersion = schema.GroupVersion{Group: "example.com", Version: "v1"}

func addToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(groupVersion, &Site{}, &SiteList{}, &Page{}, &PageList{})
	metav1.AddToGroupVersion(scheme, groupVersion)
}

// Site owns a Page for each entry of its spec.
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              SiteSpec `json:"spec,omitzero"`
	Status            Status   `json:"status,omitzero"`
}

// SiteSpec has each page's text, by name.
type SiteSpec struct {
	Pages map[string]string `json:"pages,omitempty"`
}

// Page publishes its text in a ConfigMap of the same name.
type Page struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              PageSpec `json:"spec,omitzero"`
	Status            Status   `json:"status,omitzero"`
}

// PageSpec is what to publish.
type PageSpec struct {
	Text string `json:"text,omitempty"`
}

// Status has all that package lifecycle asks of a kind.
type Status struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SiteList is a list of Sites.
type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Site `json:"items"`
}

// PageList is a list of Pages.
type PageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Page `json:"items"`
}

func (s *Site) DeepCopyObject() runtime.Object {
	return &Site{s.TypeMeta, *s.DeepCopy(), SiteSpec{maps.Clone(s.Spec.Pages)}, Status{slices.Clone(s.Status.Conditions)}}
}

func (p *Page) DeepCopyObject() runtime.Object {
	return &Page{p.TypeMeta, *p.DeepCopy(), p.Spec, Status{slices.Clone(p.Status.Conditions)}}
}

func (l *SiteList) DeepCopyObject() runtime.Object {
	list := &SiteList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, site := range l.Items {
		list.Items = append(list.Items, *site.DeepCopyObject().(*Site))
	}
	return list
}

func (l *PageList) DeepCopyObject() runtime.Object {
	list := &PageList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, page := range l.Items {
		list.Items = append(list.Items, *page.DeepCopyObject().(*Page))
	}
	return list
}
