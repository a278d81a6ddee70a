package config

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// cloudsFile is the entries of one YAML file. The zero value has none. It is read from the
// YAML tree rather than into the SDK's types, which lose the lines and quote values in errors.
type cloudsFile struct {
	path    string
	entries mapping
}

// mapping has nil for a key that is not there.
type mapping map[string]*yaml.Node

// parseCloudsFile reads the entries under the first of the keys that has any.
func parseCloudsFile(path string, text []byte, r *report, keys ...string) cloudsFile {
	f := cloudsFile{path: path}
	top := f.mapping(f.parse(text, r), "the file", r)
	for _, key := range keys {
		if len(f.entries) == 0 {
			f.entries = f.mapping(top[key], key, r)
		}
	}
	return f
}

// parse returns the root of the first document, or nil if there is none that can be used.
func (f cloudsFile) parse(text []byte, r *report) *yaml.Node {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var first, second yaml.Node
	err := decoder.Decode(&first)
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		f.failOnSyntax(text, err, r)
		return nil
	}
	root := first.Content[0]
	meter := yamlMeter{path: f.path, report: r}
	if !meter.fits(root, 0) {
		return nil
	}
	if decoder.Decode(&second) == nil && !isNull(second.Content[0]) {
		r.warnOfLogin(Position{f.path, second.Line}, `what follows this "---" is ignored; put all entries under one "clouds:"`)
	}
	return root
}

var yamlErrorLine = regexp.MustCompile(`^yaml: line (\d+):`)

// failOnSyntax keeps only the line of the parser's own message, which can quote the text.
func (f cloudsFile) failOnSyntax(text []byte, err error, r *report) {
	at := Position{File: f.path}
	if match := yamlErrorLine.FindStringSubmatch(err.Error()); match != nil {
		at.Line, _ = strconv.Atoi(match[1])
	}
	if strings.Contains(err.Error(), "exceeded max depth") {
		r.failOnDepth(at)
		return
	}
	// The parser names no line if it is the first.
	line := lineOf(text, max(at.Line, 1))
	r.fail(at, "invalid YAML%s", cmp.Or(pasteHint(line), "; indent with spaces, and quote values that hold special characters"))
}

func lineOf(text []byte, number int) []byte {
	for line := range bytes.SplitSeq(text, []byte("\n")) {
		number--
		if number == 0 {
			return line
		}
	}
	return nil
}

func (f cloudsFile) names() []string { return slices.Sorted(maps.Keys(f.entries)) }

// mapping returns the keys of a node, with those that "<<" merges in. Of repeated keys
// the last wins, as in other OpenStack clients. The library's Decode would refuse them,
// and takes quadratic time to look.
func (f cloudsFile) mapping(n *yaml.Node, what string, r *report) mapping {
	if isNull(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.fail(Position{f.path, n.Line}, "%s must be a mapping of keys to values", what)
		return nil
	}
	all := mapping{}
	own := mapping{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := withoutAlias(pair[0])
		value := withoutAlias(pair[1])
		if key.ShortTag() != "!!merge" {
			own[key.Value] = value
			continue
		}
		// The first in the list wins.
		for _, merged := range slices.Backward(itemsOf(value)) {
			maps.Copy(all, f.mapping(withoutAlias(merged), `what "<<" merges`, r))
		}
	}
	maps.Copy(all, own)
	return all
}

// text returns the value of a key.
func (f cloudsFile) text(n *yaml.Node, key string, r *report) setting {
	s := setting{at: Position{f.path, n.Line}}
	if n.Kind != yaml.ScalarNode || n.Decode(&s.value) != nil {
		r.fail(s.at, "%s must be text; put the value in quotes", key)
		return s
	}
	if len(s.value) > maxValueSize {
		r.failOnValueSize(s.at, key)
		return setting{at: s.at}
	}
	hasOwnTag := n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!")
	if hasOwnTag || n.Anchor != "" && s.value == "" {
		r.warnOfLogin(s.at, string(yamlTag), key)
	} else if d := doubtOfValue(s.value); d != "" {
		r.warnOfLogin(s.at, string(d), key)
	}
	return s
}

// itemsOf returns the items of a list. Anything else counts as a list of one.
func itemsOf(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

func withoutAlias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n == nil || n.ShortTag() == "!!null" }
