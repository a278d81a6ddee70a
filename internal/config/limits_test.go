package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLimits(t *testing.T) {
	isolate(t)
	const keysOfEntry = 10
	for name, c := range map[string]struct {
		file  func(size int) string
		limit int
		want  string
	}{
		"keys of a cloud.conf": {
			func(n int) string { return minimal + strings.Repeat("region=a\n# b\n", n-5) },
			maxKeys, "cloud.conf:19996: the file passes the limit of 10000 keys",
		},
		"keys of a clouds.yaml": {
			func(n int) string { return cloudsYAML("a") + strings.Repeat("x: y\n", n-keysOfEntry) },
			maxKeys, "cloud.conf:10001: the file passes the limit of 10000 keys",
		},
		"items of a list": {
			func(n int) string { return cloudsYAML("a") + "x: [" + strings.Repeat("y,", n-keysOfEntry-1) + "]" },
			maxKeys, "cloud.conf:11: the file passes the limit of 10000 keys",
		},
		"a value of a cloud.conf": {
			func(n int) string { return minimal + "region=" + strings.Repeat("a", n) },
			maxValueSize, "cloud.conf:6: the value of region is longer than the limit of 16 KiB",
		},
		"a value of a clouds.yaml": {
			func(n int) string { return cloudsYAML("a") + "    region_name: " + strings.Repeat("a", n) },
			maxValueSize, "cloud.conf:11: the value of region_name is longer than the limit of 16 KiB",
		},
		"nesting": {
			func(n int) string { return cloudsYAML("a") + "x: " + strings.Repeat("[", n) + strings.Repeat("]", n) },
			maxYAMLDepth, "cloud.conf:11: the nesting passes the limit of 32 levels",
		},
	} {
		t.Run(name, func(t *testing.T) {
			mustLoad(t, c.file(c.limit))
			failure := mustFail(t, c.file(c.limit+1))
			require.Len(t, failure.Problems, 1)
			assert.Contains(t, failure.Error(), c.want)
		})
	}
}

func TestAliasesCountAsWhatTheyStandFor(t *testing.T) {
	isolate(t)
	doubling := "k0: &k0 {a: b}\n"
	for i := range 14 {
		doubling += fmt.Sprintf("k%d: &k%[1]d {<<: [*k%d, *k%[2]d]}\n", i+1, i)
	}
	assert.Contains(t, mustFail(t, doubling+cloudsYAML("a")).Error(), "the limit of 10000 keys")
	repeating := "x: &x " + strings.Repeat("a", 500_000) + "\ny: [*x, *x, *x, *x]\n"
	assert.Contains(t, mustFail(t, repeating+cloudsYAML("a")).Error(), "cloud.conf:2: with its aliases written out, the file passes the limit of 2 MiB")
	assert.Contains(t, mustFail(t, "clouds: &a {<<: *a}").Error(), "an alias refers to itself")
	assert.Contains(t, mustFail(t, "clouds: "+strings.Repeat("[", 20_000)).Error(), "the limit of 32 levels")
}

func TestOverlaysHaveTheLimitsToo(t *testing.T) {
	isolate(t)
	write(t, "secure.yaml", strings.Repeat("x: y\n", maxKeys+1))
	assert.Contains(t, mustFail(t, cloudsYAML("a")).Error(), "secure.yaml:10001: the file passes the limit")
}

func TestABundleMayBeLongAndHaveEscapes(t *testing.T) {
	isolate(t)
	assert.Empty(t, mustLoad(t, minimal+`cafilecontents="`+strings.Repeat(`\n`, maxValueSize+1)+`"`).Warnings)
}

// Each of its lines would otherwise be read to the end again.
func TestABrokenValueOfManyLinesIsOneError(t *testing.T) {
	isolate(t)
	failure := mustFail(t, minimal+strings.Repeat("region=a\\\n", 100)+"\\x\nuse-clouds=maybe")
	require.Len(t, failure.Problems, 2)
	assert.Equal(t, 6, failure.Problems[0].Line)
	assert.Equal(t, 107, failure.Problems[1].Line)
}

func TestHintsStayShort(t *testing.T) {
	isolate(t)
	hints := mustLoad(t, minimal+strings.Repeat("region='a'\n", 100)).Cloud.Credentials.Hints
	require.Len(t, hints, 11)
	assert.Equal(t, "and 90 more", hints[10])
}
