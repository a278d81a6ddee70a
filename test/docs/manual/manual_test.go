package manual

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBlocksAreFoundInListsToo(t *testing.T) {
	page := strings.ReplaceAll("# Title\n~sh\n# a comment\n~\n## Steps\n1. Do\n\n   ~yaml\n   a:\n     b: c\n   ~\n", "~", "```")
	blocks, err := parse("page.md", page)
	require.NoError(t, err)
	assert.Equal(t, []Block{
		{Page: "page.md", Line: 2, Section: "Title", Language: "sh", Text: "# a comment\n"},
		{Page: "page.md", Line: 8, Section: "Steps", Language: "yaml", Text: "a:\n  b: c\n"},
	}, blocks)

	_, err = parse("page.md", "```sh\nls\n")
	assert.EqualError(t, err, "the block at page.md:1 is not closed")
}

func TestCalls(t *testing.T) {
	for text, want := range map[string][][]string{
		"tool a --b='c d' # e":                 {{"a", "--b=c d"}},
		"tool a \\\n  b | tool c >file":        {{"a", "b"}, {"c"}},
		"X=1 bin/tool a; sudo tool b":          {{"a"}, {"b"}},
		"x=$(tool a)":                          {{"a"}},
		"kubectl exec ds/tool -- /bin/tool a":  {{"a"}},
		"kubectl describe daemonset tool":      nil,
		"cat <<'END'\ntool a\nEND\ntool b\n":   {{"b"}},
		"for i in 1 2; do tool \"$i\"; done\n": {{"$i"}},
	} {
		assert.Equal(t, want, Block{Language: "sh", Text: text}.Calls("tool"), text)
	}
	assert.Equal(t, [][]string{{"a"}}, Block{Language: "text", Text: "$ tool a\ntool says hello\n"}.Calls("tool"))
}

func TestTheFilesOfAShellBlockAreItsHereDocuments(t *testing.T) {
	block := Block{Language: "sh", Text: "cat >a <<END\none \\\ncat <<INNER\nINNER\nEND\ncat <<'END'\ntwo\nEND\n"}
	assert.Equal(t, []string{"one \\\ncat <<INNER\nINNER\n", "two\n"}, block.Files())
}
