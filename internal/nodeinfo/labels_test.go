package nodeinfo

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestLabelValue(t *testing.T) {
	for name, want := range map[string]string{
		"":                             "",
		"RegionOne":                    "RegionOne",
		"Default Group":                "Default-Group",
		"Zone A (new)":                 "Zone-A-new",
		"_a--b.":                       "a--b",
		strings.Repeat("a", 70):        strings.Repeat("a", 63),
		strings.Repeat("a", 62) + " b": strings.Repeat("a", 62),
	} {
		assert.Equal(t, want, LabelValue(name))
	}
	assert.NotEqual(t, LabelValue("北京"), LabelValue("上海"))
}

func TestAnyNameGivesAValidLabel(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	alphabet := []rune("aZ9-_. /:é北\x00")
	for range 5000 {
		name := make([]rune, 1+random.IntN(1+random.IntN(120)))
		for i := range name {
			name[i] = alphabet[random.IntN(len(alphabet))]
		}
		value := LabelValue(string(name))
		require.NotEmpty(t, value, "%q", name)
		require.Empty(t, validation.IsValidLabelValue(value), "%q", name)
	}
}
