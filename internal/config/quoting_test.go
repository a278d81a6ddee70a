package config

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMisleadingQuoting(t *testing.T) {
	isolate(t)
	for _, c := range []struct {
		written, read string
		// doubt is empty if the line says what it seems to.
		doubt doubt
	}{
		{"`Xy1`", "`Xy1`", backticks},
		{"'Xy1'", "'Xy1'", singleQuotes},
		{`"'Xy1'"`, "'Xy1'", singleQuotes},
		{"'Xy1' # it's new", "'Xy1'", singleQuotes},
		{"“Xy1”", "“Xy1”", curlyQuotes},
		{"„Xy1“", "„Xy1“", curlyQuotes},
		{"'Xy1’", "'Xy1’", curlyQuotes},
		{"«Xy1»", "«Xy1»", curlyQuotes},
		{`"\"Xy1\""`, `"Xy1"`, doubledQuotes},
		{"Xy1#2", "Xy1", cutByComment},
		{"Xy1;", "Xy1", cutByComment},
		{"'Xy1 # 2'", "'Xy1", cutByComment},
		{`Xy1"2"3`, "Xy123", innerQuotes},
		{`"Xy1"2`, "Xy12", innerQuotes},
		{`Xy1\"2`, `Xy1"2`, lostBackslash},
		{`"Xy1\tom"`, "Xy1\tom", controlEscape},
		{`"Xy1\n"`, "Xy1\n", controlEscape},
		{"Xy1\\\nregion=a", "Xy1region=a", continued},
		{"Xy1\\\r\n2", "Xy12", continued},
		{"Xy1\u00a0", "Xy1\u00a0", invisible},
		{"\u200bXy1", "\u200bXy1", invisible},
		{"${Xy1}", "${Xy1}", placeholder},
		{`"{{ Xy1 }}"`, "{{ Xy1 }}", placeholder},

		{`"Xy1#2;3"`, "Xy1#2;3", ""},
		{`"Xy1\\tom\"2"`, `Xy1\tom"2`, ""},
		{"'Xy1", "'Xy1", ""},
		{"X'y`1 # it's new", "X'y`1", ""},
		{"$Xy1é", "$Xy1é", ""},
		{"👩\u200d🔧", "👩\u200d🔧", ""},
	} {
		for _, key := range []string{"password", "region"} {
			cfg := mustLoad(t, minimal+key+" = "+c.written+"\n")
			assert.Contains(t, []string{string(cfg.Cloud.Credentials.Secret), cfg.Cloud.Region}, c.read)
			var want []string
			if c.doubt != "" {
				want = []string{"cloud.conf:6: " + fmt.Sprintf(string(c.doubt), key)}
			}
			assert.Equal(t, want, cfg.Cloud.Credentials.Hints, c.written)
			assert.Len(t, cfg.Warnings, len(want), c.written)
		}
	}
}

func TestACommentAfterABlankIsInDoubtOnlyIfItLooksLikeAValue(t *testing.T) {
	isolate(t)
	for line, isCut := range map[string]bool{
		"password = a #b": true, "region = a #b": false, "region = #b": true, "region = # none": false, "region = ;": false,
	} {
		assert.Equal(t, isCut, len(mustLoad(t, minimal+line).Warnings) > 0, line)
	}
}

func TestQuotingOutsideGlobalIsNoHintForTheLogin(t *testing.T) {
	isolate(t)
	cfg := mustLoad(t, minimal+"[Networking]\ninternal-network-name='k8s'")
	assert.Contains(t, joined(cfg.Warnings), "cloud.conf:7: the single quotes around internal-network-name")
	assert.Empty(t, cfg.Cloud.Credentials.Hints)
	assert.Contains(t, mustFail(t, minimal+"use-clouds='false'").Error(), "warning: cloud.conf:6: the single quotes around use-clouds")
}

func TestMisleadingQuotingInYAML(t *testing.T) {
	isolate(t)
	const start = "clouds:\n a:\n  auth:\n   auth_url: https://k/v3\n   user_id: u\n   password: "
	for written, want := range map[string]doubt{"“Xy1”": curlyQuotes, "|\n    Xy1\n": invisible, "!Xy1 2": yamlTag, "${Xy1}": placeholder} {
		hints := mustLoad(t, start+written).Cloud.Credentials.Hints
		require.Len(t, hints, 1, written)
		assert.Equal(t, "cloud.conf:6: "+fmt.Sprintf(string(want), "password"), hints[0])
	}
	assert.Contains(t, mustFail(t, start+"&Xy1").Error(), "cloud.conf:6: password starts with ! or &")
	for _, written := range []string{"'Xy1'", "!!str 123", "&anchor Xy1", "Xy1#2"} {
		assert.Empty(t, mustLoad(t, start+written).Warnings, written)
	}
}
