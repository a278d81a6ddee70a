// Package docs holds the manual to the code.
package docs

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

// files returns the content of those that match a pattern, by path.
func files(t *testing.T, pattern string) map[string]string {
	t.Helper()
	found := map[string]string{}
	isWanted := regexp.MustCompile(pattern).MatchString
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !isWanted(path) || strings.HasSuffix(path, "_test.go") {
			return err
		}
		content, err := os.ReadFile(filepath.Join(root, path))
		found[path] = string(content)
		return err
	}))
	return found
}

// names returns what the product's source matches with a pattern.
func names(t *testing.T, pattern string) (found []string) {
	t.Helper()
	for _, source := range files(t, `^(internal|pkg)/.*\.go$`) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(source, -1) {
			found = append(found, match[1])
		}
	}
	return found
}

func TestTheManualListsEveryPublicName(t *testing.T) {
	pages := files(t, `^docs/.*\.md$`)
	manual := strings.Join(slices.Collect(maps.Values(pages)), "\n")
	for _, c := range []struct {
		pattern, page string
		least         int
	}{
		{`(?:\.Reason|\sReason|ReasonWithheld) = "(\w+)"`, pages["docs/troubleshooting.md"], 38},
		{`\sreason\w+ += "(\w+)"`, manual, 3},
		{`\sCause\w+ +Cause = "(\w+)"`, manual, 7},
		{`Name: +"(\w*openstack_\w+)"`, manual, 15},
		{`(?:OwnLabelPrefix \+ |Annotation = )"((?:node\.)?[\w./-]+)"`, manual, 6},
		{`= prefix \+ "([\w-]+)"`, manual, 7},
	} {
		found := names(t, c.pattern)
		assert.GreaterOrEqual(t, len(found), c.least, c.pattern)
		for _, name := range found {
			assert.True(t, regexp.MustCompile("[`/_ ]"+regexp.QuoteMeta(name)+"[`=<1]").MatchString(c.page), "the manual lacks %s", name)
		}
	}
}

var (
	link    = regexp.MustCompile(`\]\(([^):]*?)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// An explicit anchor keeps the links to a section that has moved to another page.
	anchor  = regexp.MustCompile(`<a id="([^"]+)">`)
	notSlug = regexp.MustCompile(`[^a-z0-9 -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	pages := files(t, `^(docs/.*|hack/openstack-lab/[^/]*|[^/]*)\.md$`)
	require.Greater(t, len(pages), 12)
	for path, page := range pages {
		for _, match := range link.FindAllStringSubmatch(page, -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(filepath.Join(root, target))
			assert.NoError(t, err, path)
			anchors := []string{""}
			for _, title := range heading.FindAllStringSubmatch(pages[target], -1) {
				anchors = append(anchors, strings.ReplaceAll(notSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
			}
			for _, id := range anchor.FindAllStringSubmatch(pages[target], -1) {
				anchors = append(anchors, id[1])
			}
			assert.Contains(t, anchors, match[2], "%s links to %s", path, target)
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := files(t, `^README\.md$`)["README.md"]
	pages := files(t, `^docs/.*\.md$`)
	require.NotEmpty(t, pages)
	for path := range pages {
		assert.Contains(t, readme, "]("+path+")", "the README does not link to %s", path)
	}
}
