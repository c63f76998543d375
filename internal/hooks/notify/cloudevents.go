package notify

import (
	"encoding/json"
	"strings"
	"time"
)

const cloudEventsType = "application/cloudevents+json"

// cloudEventBody is in structured mode. A receiver tells a repeat by its source and id.
func cloudEventBody(e Event) []byte {
	body, _ := json.Marshal(struct { // plain data
		SpecVersion     string    `json:"specversion"`
		ID              string    `json:"id"`
		Source          string    `json:"source"`
		Type            string    `json:"type"`
		Subject         string    `json:"subject,omitempty"`
		Time            time.Time `json:"time"`
		DataContentType string    `json:"datacontenttype"`
		Data            Event     `json:"data"`
	}{"1.0", e.ID, "/apis/interlock.dev/hookruns", "dev.interlock.run." + strings.ToLower(string(e.Type)), e.Run, e.Time, "application/json", e})
	return body
}
