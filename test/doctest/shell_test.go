package doctest

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestAPageIsTakenApart(t *testing.T) {
	g := NewWithT(t)
	page := Page{t: t, Text: "```console\n$ one\ncosts $ 5\n$ two\n```\nText.\n```sh\nhelm a \\\n  b\nls\n```\n```yaml\nkind: Hook\n```\n```yaml\nkind: Pause\n```\n"}
	g.Expect(page.Examples()).To(Equal([]Example{{"one", "costs $ 5\n"}, {"two", ""}}))
	g.Expect(page.Script("helm")).To(Equal([]string{"helm a   b", "ls"}))
	g.Expect(page.BlocksWith("yaml", "Pause")).To(Equal([]string{"kind: Pause\n"}))
}

func TestOnlyThreeDotsStandForAnything(t *testing.T) {
	g := NewWithT(t)
	g.Expect("a\nb\nc\nd\n").To(And(MatchOutput("a\n...\nd\n"), MatchOutput("a...d\n"), MatchOutput("...")))
	g.Expect("a\nb\n").NotTo(Or(MatchOutput("a\n"), MatchOutput("b\n"), MatchOutput("a\n.\n"), MatchOutput("b...")))
}
