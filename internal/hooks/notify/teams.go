package notify

import (
	"encoding/json"
)

// maxTeamsBody leaves room under Teams' 28 KB for what a workflow adds.
const maxTeamsBody = 24_000

type teamsRun struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Weight   string `json:"weight,omitempty"`
	FontType string `json:"fontType,omitempty"`
}

type teamsAction struct {
	Type  string `json:"type"`
	Title string `json:"title"`
	URL   string `json:"url"`
}

type teamsElement struct {
	Type      string        `json:"type"`
	Separator bool          `json:"separator,omitempty"`
	Inlines   []teamsRun    `json:"inlines,omitempty"`
	Actions   []teamsAction `json:"actions,omitempty"`
}

type teamsCard struct {
	Type    string         `json:"type"`
	Version string         `json:"version"`
	Body    []teamsElement `json:"body"`
}

type teamsAttachment struct {
	ContentType string    `json:"contentType"`
	Content     teamsCard `json:"content"`
}

// teamsBody uses TextRuns, which unlike TextBlocks are not read as Markdown.
func teamsBody(d digest) []byte {
	return d.fit(func(d digest) ([]byte, bool) {
		card := teamsCard{Type: "AdaptiveCard", Version: "1.4"}
		add := func(run teamsRun, separator bool) {
			run.Type = "TextRun"
			card.Body = append(card.Body, teamsElement{Type: "RichTextBlock", Separator: separator, Inlines: []teamsRun{run}})
		}
		for i, e := range d.all() {
			add(teamsRun{Text: e.title, Weight: "Bolder"}, i > 0)
			for _, line := range e.lines {
				add(teamsRun{Text: line}, false)
			}
			if e.command != "" {
				add(teamsRun{Text: e.command, FontType: "Monospace"}, false)
			}
			if e.link != "" {
				card.Body = append(card.Body, teamsElement{Type: "ActionSet", Actions: []teamsAction{{"Action.OpenUrl", "Open the run", e.link}}})
			}
		}
		body, _ := json.Marshal(struct { // plain data
			Type        string            `json:"type"`
			Attachments []teamsAttachment `json:"attachments"`
		}{"message", []teamsAttachment{{"application/vnd.microsoft.card.adaptive", card}}})
		return body, len(body) <= maxTeamsBody
	})
}
