package expr

import (
	"context"
	"fmt"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
	apiservercel "k8s.io/apiserver/pkg/cel"
)

// The limits of one evaluation of a CEL expression or a JSONPath.
const (
	// maxSteps counts small pieces of work, such as reading one field or comparing two numbers.
	maxSteps = 10_000_000
	// maxMemory counts all bytes that are built, whether or not they are kept.
	maxMemory = 64 << 20
	// maxTime is for work that is slower than its steps say. The other limits are normally reached long before.
	maxTime = 5 * time.Second

	stepsBetweenClockChecks = 1000
)

// budget is what one evaluation has used. Work is paid for before it is done.
// Amounts are floats so that products of sizes cannot overflow.
type budget struct {
	ctx           context.Context
	steps, memory float64
	checkedAt     float64
	deadline      time.Time
	patterns      map[string]*pattern
}

// spend panics past a limit, which is the only way to stop cel-go and the JSONPath library midway: an error value
// would be swallowed by `|| true`. cel-go recovers from this type of panic, and so does within.
func (b *budget) spend(steps, memory float64) {
	b.steps += steps
	b.memory += memory
	switch {
	case b.memory > maxMemory:
		stop("it passed the limit of %d MiB of memory; make it build less", maxMemory>>20)
	case b.steps > maxSteps:
		stop("it passed the limit of %d million steps; make it read or repeat less", maxSteps/1_000_000)
	case b.steps-b.checkedAt < stepsBetweenClockChecks:
		return
	case b.ctx.Err() != nil:
		stop("it was interrupted: %v", context.Cause(b.ctx))
	case b.deadline.IsZero():
		b.deadline = time.Now().Add(maxTime)
	case time.Now().After(b.deadline):
		stop("it passed the limit of %s; make it read or repeat less", maxTime)
	}
	b.checkedAt = b.steps
}

func stop(format string, args ...any) {
	panic(interpreter.EvalCancelledError{Message: fmt.Sprintf(format, args...), Cause: interpreter.CostLimitExceeded})
}

// within runs work with a new budget, and returns its error or the limit that it passed.
func within(ctx context.Context, work func(*budget) error) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case interpreter.EvalCancelledError:
			err = r
		default:
			panic(r)
		}
	}()
	return work(&budget{ctx: ctx})
}

// size describes a value with all that is in it. What it holds twice counts twice.
type size struct{ values, bytes, depth float64 }

// comparing is the steps that it takes, at most, to compare the value with another, or to hash it.
func (s size) comparing() float64 { return s.values + s.bytes/256 }

// reading is the steps that it takes to look at each character.
func (s size) reading() float64 { return s.values + s.bytes/8 }

// measure takes a CEL value or decoded JSON. It pays for its own walk, since a small list that holds
// another many times over can be too large to walk.
func (b *budget) measure(value any) size {
	if text, ok := value.(types.String); ok {
		return size{values: 1, bytes: float64(len(text))}
	}
	m := measurer{budget: b}
	m.add(value)
	return m.size
}

type measurer struct {
	size
	budget *budget
	level  float64
}

func (m *measurer) add(value any) {
	m.budget.spend(1, 0)
	m.values++
	m.depth = max(m.depth, m.level)
	m.level++
	switch value := value.(type) {
	case string:
		m.bytes += float64(len(value))
	case types.String:
		m.bytes += float64(len(value))
	case types.Bytes:
		m.bytes += float64(len(value))
	case []any:
		for _, item := range value {
			m.add(item)
		}
	case []string:
		for _, item := range value {
			m.add(item)
		}
	case map[string]any:
		for key, item := range value {
			m.bytes += float64(len(key))
			m.add(item)
		}
	case traits.Lister:
		types.ToFoldableList(value).Fold(m)
	case traits.Mapper:
		types.ToFoldableMap(value).Fold(m)
	case *types.Optional:
		if value.HasValue() {
			m.add(value.GetValue())
		}
	case apiservercel.URL:
		m.bytes += float64(len(value.String()))
	case apiservercel.Semver:
		m.bytes += float64(len(value.String()))
	}
	m.level--
}

// FoldEntry implements traits.Folder.
func (m *measurer) FoldEntry(key, value any) bool {
	switch key := key.(type) {
	case int, types.Int:
	case string:
		m.bytes += float64(len(key))
	default:
		m.add(key)
	}
	m.add(value)
	return true
}
