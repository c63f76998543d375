package v1alpha1

import (
	"strconv"
)

// NotifyTarget is one place that hears of a Hook's runs.
//
// +kubebuilder:validation:XValidation:rule="[has(self.slack), has(self.teams), has(self.discord), has(self.email), has(self.cloudEvents)].exists_one(x, x)",message="set exactly one of slack, teams, discord, email and cloudEvents"
type NotifyTarget struct {
	// slack posts to an incoming webhook of Slack.
	// +optional
	Slack *NotifyServer `json:"slack,omitempty"`

	// teams posts to a webhook of Microsoft Teams Workflows.
	// +optional
	Teams *NotifyServer `json:"teams,omitempty"`

	// discord posts to a webhook of Discord.
	// +optional
	Discord *NotifyServer `json:"discord,omitempty"`

	// email sends through an SMTP server, whose URL is smtp://USER:PASSWORD@HOST:PORT for STARTTLS, or smtps:// for TLS.
	// +optional
	Email *EmailTarget `json:"email,omitempty"`

	// cloudEvents posts each transition as one CloudEvent.
	// +optional
	CloudEvents *NotifyServer `json:"cloudEvents,omitempty"`
}

// NotifyServer is where to send. Its URL is in a Secret, since whoever knows it can post there.
type NotifyServer struct {
	// secretRef names the key that holds the URL.
	// +required
	SecretRef URLReference `json:"secretRef"`

	// caBundle holds the PEM certificates to trust, in base64. Omit it to trust the system's.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	CABundle []byte `json:"caBundle,omitempty"`
}

// URLReference is one key of a Secret in the operator's namespace, or in a LocalHook's own.
type URLReference struct {
	// name is the Secret's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// key is the entry that holds the URL.
	// +optional
	// +kubebuilder:default=url
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
}

// EmailTarget is a server, a sender and recipients.
type EmailTarget struct {
	NotifyServer `json:",inline"`

	// from is the sender's address.
	// +required
	From EmailAddress `json:"from"`

	// to are the recipients.
	// +required
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	To []EmailAddress `json:"to"`
}

// EmailAddress is an address, with or without a name.
// +kubebuilder:validation:MaxLength=254
// +kubebuilder:validation:Format=email
type EmailAddress string

// Service names the field that is set, and returns its server.
func (t *NotifyTarget) Service() (string, *NotifyServer) {
	switch {
	case t.Slack != nil:
		return "slack", t.Slack
	case t.Teams != nil:
		return "teams", t.Teams
	case t.Discord != nil:
		return "discord", t.Discord
	case t.Email != nil:
		return "email", &t.Email.NotifyServer
	}
	return "cloudEvents", t.CloudEvents
}

// TargetNames names each of targets by its service: slack, email, slack-2. Correcting a target keeps its name.
func TargetNames(targets []NotifyTarget) (names []string) {
	seen := map[string]int{}
	for _, target := range targets {
		name, _ := target.Service()
		seen[name]++
		if seen[name] > 1 {
			name += "-" + strconv.Itoa(seen[name])
		}
		names = append(names, name)
	}
	return names
}

// ConditionNotifying is on a Hook that has notify targets. It is False while one of them cannot be used or reached.
const ConditionNotifying = "Notifying"

// NotifyTestAnnotation on a Hook or LocalHook has the operator send a sample to each target, once for each new value.
const NotifyTestAnnotation = "interlock.dev/notify-test"

// NotifyTest is the result of sending a sample.
type NotifyTest struct {
	// id is the value of the annotation interlock.dev/notify-test that asked for it.
	// +required
	ID string `json:"id"`

	// failures says, by target, why the sample did not arrive.
	// +optional
	Failures map[string]string `json:"failures,omitempty"`
}
