package notify

import (
	"encoding/json"
	"strings"
)

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
	// Verbatim keeps Slack from making links and mentions of mrkdwn.
	Verbatim bool `json:"verbatim,omitempty"`
}

type slackBlock struct {
	Type     string      `json:"type"`
	Text     slackText   `json:"text,omitzero"`
	Elements []slackText `json:"elements,omitempty"`
}

var escapeSlack = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

// slackBody puts what users wrote in plain_text, since mrkdwn cannot escape its own marks. Each entry takes at most
// three of the 50 blocks.
func slackBody(d digest) []byte {
	var blocks []slackBlock
	for i, e := range d.all() {
		if i > 0 {
			blocks = append(blocks, slackBlock{Type: "divider"})
		}
		plain := strings.Join(append([]string{e.title}, e.lines...), "\n")
		blocks = append(blocks, slackBlock{Type: "section", Text: slackText{Type: "plain_text", Text: clipEscaped(plain, escapeSlack, 3000)}})
		var actions []slackText
		if e.command != "" {
			actions = append(actions, slackText{"mrkdwn", "`" + escapeSlack(e.command) + "`", true})
		}
		if e.link != "" {
			actions = append(actions, slackText{"mrkdwn", "<" + escapeSlack(e.link) + "|Open the run>", true})
		}
		if actions != nil {
			blocks = append(blocks, slackBlock{Type: "context", Elements: actions})
		}
	}
	body, _ := json.Marshal(struct { // plain data
		Text   string       `json:"text"`
		Mrkdwn bool         `json:"mrkdwn"`
		Blocks []slackBlock `json:"blocks"`
	}{Text: escapeSlack(d.headline()), Blocks: blocks})
	return body
}

// clipEscaped escapes as much of s as fits in limit bytes, and never cuts an escape in two.
func clipEscaped(s string, escape func(string) string, limit int) string {
	const ellipsis = "..."
	if whole := escape(s); len(whole) <= limit {
		return whole
	}
	var b strings.Builder
	for _, r := range s {
		escaped := escape(string(r))
		if b.Len()+len(escaped)+len(ellipsis) > limit {
			break
		}
		b.WriteString(escaped)
	}
	return b.String() + ellipsis
}
