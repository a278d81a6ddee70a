package config

import (
	"maps"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var keyRow = regexp.MustCompile("(?m)^\\| (`[a-z][^|]*`) \\|([^|]*)\\|")

// The reference lists exactly the keys that are read, with their true defaults.
func TestReferenceMatchesTheCode(t *testing.T) {
	page := read(t, "../../docs/configuration.md")
	isolate(t)
	defaults := mustLoad(t, minimal)

	for _, sec := range newSettings("").sections() {
		if sec.name == volumeSection {
			continue
		}
		_, text, found := strings.Cut(page, "\n### `["+sec.name+"]`\n")
		if sec.name == classSection || sec.name == namespaceSection {
			_, text, found = strings.Cut(page, "\n### `["+sec.name+" \"name\"]`\n")
		}
		require.True(t, found, "no heading for [%s]", sec.name)
		text, _, _ = strings.Cut(text, "\n#")

		var documented, known []string
		for _, row := range keyRow.FindAllStringSubmatch(text, -1) {
			names := strings.Split(strings.ReplaceAll(row[1], "`", ""), ", ")
			documented = append(documented, names...)
			if value := strings.Trim(row[2], " `"); value != "" {
				header := sec.name
				if sec.name == namespaceSection {
					header += ` "name"`
				}
				written := mustLoad(t, minimal+"["+header+"]\n"+names[0]+"="+value)
				// These two record that something was written, and not what.
				written.LoadBalancer.IsProviderSet = false
				maps.DeleteFunc(written.LoadBalancerNamespaces, func(_ string, n *Namespace) bool { return reflect.ValueOf(*n).IsZero() })
				assert.Equal(t, defaults, written, "the default of %s", names[0])
			}
		}
		for _, k := range sec.keys {
			known = append(known, k.name)
		}
		assert.ElementsMatch(t, known, documented, "[%s]", sec.name)
	}
}
