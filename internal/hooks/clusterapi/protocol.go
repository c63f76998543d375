package clusterapi

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// These are the parts of Cluster API's Runtime SDK messages that we use.

const (
	apiVersion                = "hooks.runtime.cluster.x-k8s.io/v1alpha1"
	callSucceeded, callFailed = "Success", "Failure"
)

var goOn = response{Status: callSucceeded}

type request struct {
	Settings struct {
		Token string `json:"token"`
	} `json:"settings"`
	Cluster struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	} `json:"cluster"`
	From    string `json:"fromKubernetesVersion"`
	To      string `json:"toKubernetesVersion"`
	Reached string `json:"kubernetesVersion"`
}

type response struct {
	Status            string              `json:"status"`
	Message           string              `json:"message,omitempty"`
	RetryAfterSeconds int32               `json:"retryAfterSeconds,omitempty"`
	Handlers          []discoveredHandler `json:"handlers,omitempty"`
}

type discoveredHandler struct {
	Name        string `json:"name"`
	RequestHook struct {
		APIVersion string         `json:"apiVersion"`
		Hook       v1alpha1.Event `json:"hook"`
	} `json:"requestHook"`
	TimeoutSeconds int32                  `json:"timeoutSeconds"`
	FailurePolicy  v1alpha1.FailurePolicy `json:"failurePolicy"`
}
