package service

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAListOfTags(t *testing.T) {
	for value, want := range map[string][]string{
		"":                     nil,
		"a , b c,,a, A ,":      {"a", "b c"},
		"kube_services,équipe": {"kube_services", "équipe"},
	} {
		var list []string
		require.NoError(t, tags(&list)(value))
		assert.Equal(t, want, list)
	}
	for value, want := range map[string]string{
		"openstack-ccm_owner_x":             "say whose",
		"a,OpenStack-CCM_created":           "say whose",
		"Kube_Service_prod_default_web":     "say whose",
		"a\nb":                              "no line break",
		"🙂":                                 "emoji",
		strings.Repeat("é", 256):            "255 characters",
		"a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q": "has 17 tags, where the limit is 16",
	} {
		require.ErrorContains(t, tags(new([]string))(value), want)
	}
}
