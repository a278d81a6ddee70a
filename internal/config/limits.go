package config

import "go.yaml.in/yaml/v3"

// The limits on each file. They are far above real use, and docs/configuration.md states them.
const (
	maxFileSize = 1 << 20
	// maxKeys counts section headers and the items of YAML lists too.
	maxKeys = 10_000
	// maxValueSize is for every value but a CA bundle.
	maxValueSize = 16 << 10
	maxYAMLDepth = 32
	// maxYAMLText is for all keys and values together, with aliases written out.
	maxYAMLText = 2 << 20
)

func (r *report) failOnKeys(at Position) {
	r.fail(at, "the file passes the limit of %d keys here", maxKeys)
}

func (r *report) failOnValueSize(at Position, key string) {
	r.fail(at, "the value of %s is longer than the limit of %d KiB", key, maxValueSize>>10)
}

func (r *report) failOnDepth(at Position) {
	r.fail(at, "the nesting passes the limit of %d levels here, or an alias refers to itself", maxYAMLDepth)
}

// yamlMeter holds a YAML tree to the limits. An alias counts as all that it stands
// for, so a tree that passes has no cycle and is quick to walk.
type yamlMeter struct {
	path   string
	report *report
	keys   int
	text   int
}

// fits reports whether a node is within the limits, and records an error if it is not.
func (m *yamlMeter) fits(n *yaml.Node, depth int) bool {
	if depth > maxYAMLDepth {
		m.report.failOnDepth(Position{m.path, n.Line})
		return false
	}
	target := withoutAlias(n)
	m.text += len(target.Value)
	if m.text > maxYAMLText {
		m.report.fail(Position{m.path, n.Line}, "with its aliases written out, the file passes the limit of %d MiB here", maxYAMLText>>20)
		return false
	}
	for i, child := range target.Content {
		isValue := target.Kind == yaml.MappingNode && i%2 == 1
		if !isValue {
			m.keys++
		}
		if m.keys > maxKeys {
			m.report.failOnKeys(Position{m.path, child.Line})
			return false
		}
		if !m.fits(child, depth+1) {
			return false
		}
	}
	return true
}
