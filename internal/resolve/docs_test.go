package resolve

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// publicName finds Event reasons, causes, metrics, labels and annotations.
var publicName = regexp.MustCompile(`(?:[Rr]eason\w+ +(?:Reason )?= |cause: |doubt\{|Name: |OwnLabelPrefix \+ |Annotation = )"([\w./-]+)"`)

func TestTheManualListsEveryPublicName(t *testing.T) {
	manual, err := os.ReadFile("../../docs/nodes.md")
	require.NoError(t, err)
	found := 0
	for _, root := range []string{"../../internal", "../../pkg"} {
		require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, match := range publicName.FindAllStringSubmatch(string(source), -1) {
				if name := match[1]; name != "node_labels" { // The work queue.
					found++
					assert.Regexp(t, "[`/ ]"+regexp.QuoteMeta(name)+"[`=]", string(manual), path)
				}
			}
			return err
		}))
	}
	assert.Greater(t, found, 30)
}
