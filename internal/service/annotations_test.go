package service

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite docs/annotations.md")

const heading = `<!-- "make generate" writes this page from internal/service/annotations.go. -->
# Service annotations

A name with no slash is under ` + "`" + ownPrefix + "`" + `. A default that is a name is that key of
[the configuration](configuration.md#loadbalancer). "Create" means that a later change does not move what exists.
A value that cannot be read [freezes the load balancer](load-balancers.md#bad-values).

| Annotation | Default | Applies | Meaning |
|---|---|---|---|
`

func TestTheReferenceIsTheTable(t *testing.T) {
	const page = "../../docs/annotations.md"
	want := heading
	all := new(settings).annotations()
	for _, a := range all {
		want += fmt.Sprintf("| `%s` | %s | %s | %s |\n", strings.TrimPrefix(a.name, ownPrefix), a.fallback, a.when, a.meaning)
	}
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(want), 0o644))
	}
	have, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Equal(t, want, string(have), "run: make generate")
	assert.Len(t, all, 32+5, "OCCM's, cloud, member-clouds, take-over-from, dynamic-members and the location")
}
