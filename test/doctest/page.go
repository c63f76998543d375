// Package doctest runs and checks the examples of the manual.
package doctest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

var codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// Page is a Markdown file. Its methods fail the test if they find nothing, so that no example goes untested in silence.
type Page struct {
	Text string

	t    testing.TB
	path string
}

// Read takes a path from the root of the checkout, such as docs/reference/wait.md.
func Read(t testing.TB, path string) Page {
	t.Helper()
	return Page{readFile(t, path), t, path}
}

// Blocks returns the content of the code blocks in those languages, in the page's order.
func (p Page) Blocks(languages ...string) (blocks []string) {
	p.t.Helper()
	for _, block := range codeBlock.FindAllStringSubmatch(p.Text, -1) {
		if slices.Contains(languages, block[1]) {
			blocks = append(blocks, block[2])
		}
	}
	if len(blocks) == 0 {
		p.t.Fatalf("%s has no block of %s", p.path, strings.Join(languages, " or "))
	}
	return blocks
}

// BlocksWith returns the blocks of a language that match pattern.
func (p Page) BlocksWith(language, pattern string) []string {
	p.t.Helper()
	matches := regexp.MustCompile(pattern).MatchString
	blocks := slices.DeleteFunc(p.Blocks(language), func(block string) bool { return !matches(block) })
	if len(blocks) == 0 {
		p.t.Fatalf("%s has no block of %s that matches `%s`", p.path, language, pattern)
	}
	return blocks
}

// Script returns the lines of the first sh block that begins so. A line that ends in a backslash is joined to the next.
func (p Page) Script(beginning string) []string {
	p.t.Helper()
	block := p.BlocksWith("sh", "^"+regexp.QuoteMeta(beginning))[0]
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(block, "\\\n", "")), "\n")
}

// Find returns each match of pattern in the page's text, with its submatches.
func (p Page) Find(pattern string) [][]string {
	p.t.Helper()
	found := regexp.MustCompile(pattern).FindAllStringSubmatch(p.Text, -1)
	if len(found) == 0 {
		p.t.Fatalf("nothing in %s matches `%s`", p.path, pattern)
	}
	return found
}

// ExpectFile checks that a block of the language is the whole of a file.
func (p Page) ExpectFile(language, path string) {
	p.t.Helper()
	NewWithT(p.t).Expect(p.Blocks(language)).To(ContainElement(readFile(p.t, path)), "%s should show %s", p.path, path)
}

// ExpectQuotes checks that every block of the language is taken from one of the files. Tabs do not count, and a line
// "// ..." stands for what the page leaves out.
func (p Page) ExpectQuotes(language string, paths ...string) {
	p.t.Helper()
	untabbed := strings.NewReplacer("\t", "").Replace
	var files []string
	for _, path := range paths {
		files = append(files, readFile(p.t, path))
	}
	source := untabbed(strings.Join(files, ""))
	for _, block := range p.Blocks(language) {
		for quote := range strings.SplitSeq(untabbed(block), "// ...\n") {
			if !strings.Contains(source, quote) {
				p.t.Errorf("%s quotes what is not in %s:\n%s", p.path, strings.Join(paths, " or "), quote)
			}
		}
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root(t), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// root is the checkout that the test runs in.
func root(t testing.TB) string {
	t.Helper()
	start, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("%s is not in a checkout", start)
	return ""
}
