package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	yamlv3 "go.yaml.in/yaml/v3"
)

// With its aliases written out, YAML may be maxGrowth times as large, and spareBytes more.
const (
	maxGrowth  = 10
	spareBytes = 4 << 20
	// bytesPerValue is added to a value's text, so that empty values count too.
	bytesPerValue = 8
)

// CheckAliases refuses YAML that its aliases make too large, without expanding them. The limit in kubectl's parser
// does not do: it counts values but not their length, and starts anew with each document.
func CheckAliases(data []byte) error {
	if !mayHaveAliases(data) {
		return nil
	}
	e := expansion{limit: min(maxGrowth*len(data)+spareBytes, maxSize), anchors: map[*yamlv3.Node]int{}}
	for decoder := yamlv3.NewDecoder(bytes.NewReader(data)); ; {
		var document yamlv3.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(err)
		}
		if _, err := e.size(&document); err != nil {
			return err
		}
	}
}

var (
	anchorName = regexp.MustCompile(`&[-\w]+`)
	aliasName  = regexp.MustCompile(`\*[-\w]+`)
)

// mayHaveAliases lets most files skip a second parse.
func mayHaveAliases(data []byte) bool {
	if bytes.IndexByte(data, 0) >= 0 {
		return true // UTF-16, which the patterns cannot read
	}
	anchors := map[string]bool{}
	for rest := data; ; {
		at := anchorName.FindIndex(rest)
		if at == nil {
			break
		}
		anchors[string(rest[at[0]+1:at[1]])], rest = true, rest[at[1]:]
	}
	for rest := data; len(anchors) > 0; {
		at := aliasName.FindIndex(rest)
		if at == nil {
			break
		}
		if anchors[string(rest[at[0]+1:at[1]])] {
			return true
		}
		rest = rest[at[1]:]
	}
	return false
}

// expansion counts the bytes that aliases add to a file.
type expansion struct {
	added, limit int
	anchors      map[*yamlv3.Node]int
}

func (e *expansion) size(node *yamlv3.Node) (int, error) {
	if node.Kind == yamlv3.AliasNode {
		size, complete := e.anchors[node.Alias]
		if !complete {
			return 0, fmt.Errorf("line %d: anchor %q contains itself", node.Line, node.Value)
		}
		e.added += size
		if e.added > e.limit {
			return 0, fmt.Errorf("line %d: excessive aliasing: aliases add more than the limit of %d MiB; repeat less, or write the values out", node.Line, e.limit>>20)
		}
		return size, nil
	}
	total := bytesPerValue + len(node.Value)
	for _, child := range node.Content {
		size, err := e.size(child)
		if err != nil {
			return 0, err
		}
		total += size
	}
	if node.Anchor != "" {
		e.anchors[node] = total
	}
	return total, nil
}
