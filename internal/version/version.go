// Package version tells which release of the controller this is.
package version

import "runtime/debug"

// String returns the module version that the Go toolchain recorded in the
// binary, or "v0.0.0-devel" if it recorded none.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "v0.0.0-devel"
}
