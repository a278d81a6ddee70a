package report

import "strings"

// Change is one step of a plan, in words.
type Change struct {
	What string
	// Values are what the step sets. There is at least one.
	Values []Value
	// IsDisruptive is set if the step can cut off traffic, or change an address.
	IsDisruptive bool
	// OpensAccess is set if the step lets in clients that are shut out now.
	OpensAccess bool
}

// Value is a setting or an object, before and after a Change. Old is empty for
// one that the Change makes, and New for one that it removes.
type Value struct {
	Name, Old, New string
}

// Added returns the Value of something that a Change makes.
func Added(name, value string) Value { return Value{Name: name, New: value} }

// Removed returns the Value of something that a Change removes.
func Removed(name, value string) Value { return Value{Name: name, Old: value} }

// Retagged returns the Value of a change of tags. It has only those that come and those that go.
func Retagged(add, remove []string) Value {
	return Value{Name: "tags", Old: strings.Join(remove, ", "), New: strings.Join(add, ", ")}
}
