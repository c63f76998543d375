package expr

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// pattern is a compiled regular expression.
type pattern struct {
	*regexp.Regexp
	instructions float64
}

var ignoresCase = regexp.MustCompile(`\(\?[a-zA-Z]*i`)

// compile pays for a regular expression once, however often it is used.
func (b *budget) compile(source string) (*pattern, error) {
	b.spend(float64(len(source))/256, 0)
	if p, ok := b.patterns[source]; ok {
		return p, nil
	}
	length := float64(len(source))
	b.spend(10*length, 256*length)
	// A Unicode class is a table of up to 1,400 characters. To ignore case, the parser visits each character of
	// a range, and only a range beyond ASCII can be long.
	tables := float64(strings.Count(source, `\p`) + strings.Count(source, `\P`))
	b.spend(2000*tables, 64<<10*tables)
	if ignoresCase.MatchString(source) && (strings.Contains(source, `\x{`) || strings.ContainsFunc(source, func(r rune) bool { return r > 0x7ff })) {
		b.spend(200_000*float64(strings.Count(source, "-")), 0)
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	instructions, characters := expanded(tree)
	b.spend(4*instructions+characters/8, 512*instructions+32*characters)
	compiled, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	if b.patterns == nil {
		b.patterns = map[string]*pattern{}
	}
	b.patterns[source] = &pattern{compiled, instructions}
	return b.patterns[source], nil
}

// expanded estimates the size of the compiled program, in which x{1000} is a thousand copies of x.
func expanded(tree *syntax.Regexp) (instructions, characters float64) {
	instructions, characters = 1, float64(len(tree.Rune))
	if tree.Op == syntax.OpLiteral {
		instructions = characters
	}
	for _, sub := range tree.Sub {
		i, c := expanded(sub)
		instructions, characters = instructions+i, characters+c
	}
	copies := float64(max(1, tree.Min, tree.Max))
	return copies * instructions, copies * characters
}

// searching is the steps of one search: at worst, each instruction runs for each character.
func (p *pattern) searching(text string) float64 { return 1 + p.instructions*float64(len(text))/16 }

func takesPattern(function string) bool {
	return function == "matches" || function == "find" || function == "findAll"
}

// search is CEL's matches, find and findAll. literal is the pattern if it is known beforehand.
func (b *budget) search(function string, literal *pattern, args []ref.Val) ref.Val {
	text, isText := args[0].(types.String)
	source, isSource := args[1].(types.String)
	limit, isLimit := types.IntNegOne, len(args) == 2
	if len(args) == 3 && function == "findAll" {
		limit, isLimit = args[2].(types.Int)
	}
	if !isText || !isSource || !isLimit {
		return types.NewErr("no such overload: %s", function)
	}
	p := literal
	if p == nil {
		var err error
		if p, err = b.compile(string(source)); err != nil {
			return types.WrapErr(err)
		}
	}
	steps := p.searching(string(text))
	// The matcher notes where each group is, for each instruction.
	b.spend(steps*float64(1+p.NumSubexp()/16), 16*p.instructions*float64(p.NumSubexp()/16*16))
	switch function {
	case "matches":
		return types.Bool(p.MatchString(string(text)))
	case "find":
		return types.String(p.FindString(string(text)))
	}
	// Each match may take a search to the end of the text, so stop at the first one that cannot be paid for.
	if tooMany := types.Int((maxSteps-b.steps)/steps) + 1; limit < 0 || limit > tooMany {
		limit = tooMany
	}
	found := p.FindAllString(string(text), int(limit))
	b.spend(steps*float64(len(found)), perValue*float64(len(found)))
	return types.NewStringList(types.DefaultTypeAdapter, found)
}
