package notify

import (
	"encoding/json"
	"regexp"
	"strings"
)

// Discord's limits are in characters. Counting bytes keeps within them.
const (
	maxEmbeds           = 10
	maxEmbedTitle       = 256
	maxEmbedDescription = 4096
	maxEmbedsTogether   = 6000
)

type discordEmbed struct {
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	URL         string `json:"url,omitempty"`
}

// discordMarks are those of Markdown and mentions, and the colon that makes a link of a URL.
var discordMarks = regexp.MustCompile("[\\\\*_~`|<>\\[\\]@#:]")

func escapeDiscord(s string) string { return discordMarks.ReplaceAllString(s, `\$0`) }

func discordBody(d digest) []byte {
	return d.fit(func(d digest) ([]byte, bool) {
		var message struct {
			Embeds          []discordEmbed `json:"embeds"`
			AllowedMentions struct {
				Parse []string `json:"parse"`
			} `json:"allowed_mentions"`
		}
		message.AllowedMentions.Parse = []string{}
		size := 0
		for _, e := range d.all() {
			description := clipEscaped(strings.Join(e.lines, "\n"), escapeDiscord, maxEmbedDescription-2*maxLine)
			if e.command != "" {
				description += "\n`" + e.command + "`"
			}
			embed := discordEmbed{clipEscaped(e.title, escapeDiscord, maxEmbedTitle), strings.TrimSpace(description), e.link}
			message.Embeds, size = append(message.Embeds, embed), size+len(embed.Title)+len(embed.Description)
		}
		body, _ := json.Marshal(message) // plain data
		return body, len(message.Embeds) <= maxEmbeds && size <= maxEmbedsTogether
	})
}
