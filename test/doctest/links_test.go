package doctest

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
)

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	hasScheme  = regexp.MustCompile(`^[a-z]+:`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// notInAnchor matches what GitHub drops when it makes an anchor from a heading.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// markdownFiles maps the path of each Markdown file to its text, without the code blocks.
type markdownFiles map[string]string

func readMarkdown(t *testing.T, files fs.FS) markdownFiles {
	t.Helper()
	pages := markdownFiles{}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "bin" || name == "dist" || name == ".git" && entry.IsDir():
			return fs.SkipDir // make and git write these
		case path.Ext(name) != ".md":
			return nil
		}
		text, err := fs.ReadFile(files, name)
		pages[name] = fencedCode.ReplaceAllString(string(text), "")
		return err
	})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return pages
}

// destination is where a link leads. The file's path is from the root of the checkout.
type destination struct{ file, anchor string }

func (pages markdownFiles) relativeLinks(page string) (links []destination) {
	for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(pages[page], ""), -1) {
		file, anchor, _ := strings.Cut(match[1], "#")
		if file == "" {
			links = append(links, destination{page, anchor})
		} else if !hasScheme.MatchString(file) {
			links = append(links, destination{path.Join(path.Dir(page), file), anchor})
		}
	}
	return links
}

// anchors numbers a repeated heading from 1, as GitHub does.
func (pages markdownFiles) anchors(page string) (anchors []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(pages[page], -1) {
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		repeats := seen[anchor]
		seen[anchor]++
		if repeats > 0 {
			anchor = fmt.Sprintf("%s-%d", anchor, repeats)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

func brokenLinks(t *testing.T, files fs.FS) (problems []string) {
	t.Helper()
	pages := readMarkdown(t, files)
	for page := range pages {
		for _, to := range pages.relativeLinks(page) {
			if _, err := fs.Stat(files, to.file); err != nil {
				problems = append(problems, fmt.Sprintf("%s links to %s, which does not exist", page, to.file))
			} else if to.anchor != "" && !slices.Contains(pages.anchors(to.file), to.anchor) {
				problems = append(problems, fmt.Sprintf("%s links to %s, which has no heading #%s", page, to.file, to.anchor))
			}
		}
	}
	slices.Sort(problems)
	return problems
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, problem := range brokenLinks(t, os.DirFS(root(t))) {
		t.Error(problem)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"README.md": {Data: []byte("# Top\n[a](#top) [b](docs/page.md#hold-request) [c](docs/page.md#hold-request-1) [d](https://example.com/#x) `[e](code)`\n" +
			"[f](gone.md) [g](docs/page.md#comment) [h](#bottom)\n")},
		"docs/page.md": {Data: []byte("## `hold: Request`\n## hold: Request\n```sh\n# comment\n[i](code)\n```\n[j](../README.md) ![k](gone.png)\n")},
	}
	NewWithT(t).Expect(brokenLinks(t, files)).To(ConsistOf(
		"README.md links to gone.md, which does not exist",
		"README.md links to docs/page.md, which has no heading #comment",
		"README.md links to README.md, which has no heading #bottom",
		"docs/page.md links to docs/gone.png, which does not exist",
	))
}

func TestTheIndexLinksEveryPage(t *testing.T) {
	const index = "docs/README.md"
	pages := readMarkdown(t, os.DirFS(root(t)))
	NewWithT(t).Expect(pages).To(HaveKey(index))
	links := pages.relativeLinks(index)
	for page := range pages {
		linked := slices.ContainsFunc(links, func(to destination) bool { return to.file == page })
		if strings.HasPrefix(page, "docs/") && page != index && !linked {
			t.Errorf("%s does not link to %s", index, page)
		}
	}
}
