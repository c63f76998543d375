package expr

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// Bytes of memory, roughly.
const (
	perValue    = 48
	perMapEntry = 128
	perMap      = 384
)

// payForCall pays for a call of a CEL function before it is made. Arguments may have any type, as most are dyn.
// A function is listed if it costs much less, or can cost much more, than to copy its arguments a few times.
func (b *budget) payForCall(function string, args []ref.Val) {
	first, second, third := argument(args, 0), argument(args, 1), argument(args, 2)
	switch function {
	case operators.LogicalNot, operators.Negate, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo, "dyn", "type", "hasValue", "value":
	case "optional.of", "optional.ofNonZeroValue", "first", "last":
		b.spend(0, perValue)
	case "size":
		b.spend(length(first)/32, 0)
	case operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals, "startsWith", "endsWith":
		b.spend(min(length(first), length(second))/256, 0)
	case operators.Equals, operators.NotEquals:
		b.payForEqual(first, second)
	case operators.In, operators.OldIn, "in":
		b.payForLookup(second, first)
	case "includes":
		b.payForLookup(first, second)
	case "indexOf", "lastIndexOf":
		b.payForLookup(first, second)
		b.spend(length(first)*(1+length(second))/32, 4*(length(first)+length(second)))
	case "contains":
		b.payForSubstring(first, second)
	case "sets.contains", "sets.intersects", "sets.equivalent":
		b.spend(items(first)*b.measure(second).comparing()+items(second)*b.measure(first).comparing(), 0)
	case "distinct":
		b.spend(items(first)*b.measure(first).comparing()/2, perValue*items(first))
	case "sort", "@sortByAssociatedKeys":
		keys := args[len(args)-1]
		b.spend(4*math.Log2(1+items(keys))*b.measure(keys).comparing(), 2*perValue*items(first))
	case operators.Add:
		b.payForAdd(first, second)
	case "slice", "reverse":
		b.spend(items(first)+length(first)/8, perValue*(1+items(first))+6*length(first))
	case "flatten":
		b.payForFlatten(first, 1)
	case "lists.range":
		n, _ := first.(types.Int)
		b.spend(max(0, float64(n)), perValue*max(1, float64(n)))
	case "cel.@mapInsert":
		b.payForKey(second)
		b.spend(0, perMapEntry*max(1, items(second)))
	case "replace":
		built := length(first) + b.occurrences(first, second, argument(args, 3))*length(third)
		b.spend(built/32, perValue+built)
	case "split":
		b.spend(0, perValue+16*(1+b.occurrences(first, second, third)))
	case "join":
		b.payForCopy(first)
		b.spend(0, 4*items(first)*length(second))
	case "format":
		b.payForFormat(first, second)
	case "quantity", "isQuantity":
		if err := CheckQuantity(text(first)); err != nil {
			stop("%v", err)
		}
		b.payForCopy(first)
	case "semver", "isSemver", "getQuery", "validate":
		s := b.measure(first).bytes + length(second)
		b.spend(10+s, 256+64*s)
	default:
		if takesTimeZone(function) && len(args) == 2 {
			b.spend(500, 0) // the zone is read anew each time
		}
		for _, arg := range args {
			b.payForCopy(arg)
		}
	}
}

func argument(args []ref.Val, i int) ref.Val {
	if i < len(args) {
		return args[i]
	}
	return nil
}

func text(value ref.Val) string {
	s, _ := value.(types.String)
	return string(s)
}

// length is the bytes of a string or of bytes, and otherwise 0.
func length(value ref.Val) float64 {
	data, _ := value.(types.Bytes)
	return float64(len(data) + len(text(value)))
}

// items is the size of a list or a map, and otherwise 0.
func items(value ref.Val) float64 {
	switch value.(type) {
	case traits.Lister, traits.Mapper:
		return float64(value.(traits.Sizer).Size().(types.Int))
	}
	return 0
}

// payForCopy pays for converting or printing a value. Text is mostly turned into runes and back,
// and each level of a list or map copies what the level below has made.
func (b *budget) payForCopy(value ref.Val) size {
	s := b.measure(value)
	b.spend(s.reading(), (perValue*s.values+6*s.bytes)*max(1, s.depth))
	return s
}

// payForKey pays for hashing a key, and for the error that quotes it.
func (b *budget) payForKey(key ref.Val) {
	switch key.(type) {
	case types.String, types.Int:
		b.spend(length(key)/64, 0)
	default:
		b.payForCopy(key)
	}
}

func (b *budget) payForEqual(left, right ref.Val) {
	switch {
	case length(left) > 0:
		b.spend(min(length(left), length(right))/256, 0)
	case items(left) == items(right):
		b.spend(b.measure(left).comparing(), 0)
	}
}

func (b *budget) payForLookup(container, item ref.Val) {
	s := b.measure(item)
	b.spend(s.comparing(), 0)
	if _, isList := container.(traits.Lister); isList {
		b.spend(items(container)*s.comparing(), 0)
		if s.values > 1 { // to compare two maps is to hash the keys of either
			b.spend(b.measure(container).comparing(), 0)
		}
	}
}

// payForAdd counts the sum of two lists as a copy, though cel-go only links them. Otherwise a list could double
// for free until it is too long to read.
func (b *budget) payForAdd(left, right ref.Val) {
	if _, appends := left.(traits.MutableLister); appends {
		b.spend(items(right), perValue*items(right))
	} else if bytes, n := length(left)+length(right), items(left)+items(right); bytes+n > 0 {
		b.spend(bytes/32, perValue+bytes+16*n)
	}
}

func (b *budget) payForFlatten(value ref.Val, depth float64) {
	list, ok := value.(traits.Lister)
	if !ok {
		return
	}
	b.spend(items(list), perValue*depth*items(list))
	for i := range types.Int(items(list)) {
		b.payForFlatten(list.Get(i), depth+1)
	}
}

// payForSubstring allows for a long needle that almost matches in many places.
func (b *budget) payForSubstring(haystack, needle ref.Val) {
	b.spend(length(haystack)*(1+length(needle)/1024)/32, 0)
}

// occurrences counts needle in haystack, up to limit if that is a number and not negative.
func (b *budget) occurrences(haystack, needle, limit ref.Val) float64 {
	b.payForSubstring(haystack, needle)
	n := float64(strings.Count(text(haystack), text(needle)))
	b.spend(n/2, 0)
	if limit, ok := limit.(types.Int); ok && limit >= 0 {
		return min(n, float64(limit))
	}
	return n
}

var floatClause = regexp.MustCompile(`^(?:\.(\d+))?[ef]`)

func (b *budget) payForFormat(format, values ref.Val) {
	b.payForCopy(format)
	s := b.payForCopy(values)
	// A float may have over 300 digits, and an escaped byte takes four.
	b.spend(0, (320*s.values+4*s.bytes)*max(1, s.depth))
	for clause := range strings.SplitSeq(text(format), "%") {
		b.spend(4, 0)
		if match := floatClause.FindStringSubmatch(clause); match != nil {
			precision, _ := strconv.ParseFloat(match[1], 64) // 0 if there is none
			b.spend(200+precision, 8*precision)
		}
	}
}

// payForJSON pays for converting a value to protobuf's form of JSON, and on from there.
func (b *budget) payForJSON(value ref.Val) {
	s := b.measure(value)
	b.spend(10*s.values+s.bytes/8, 160*s.values+6*s.bytes)
}
