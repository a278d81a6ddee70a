package nodeinfo

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLimitOnAProviderIDsLength(t *testing.T) {
	ofLength := func(length int) string {
		return ProviderID{ServerID: strings.Repeat("a", length-len("openstack:///"))}.String()
	}
	_, isValid := ParseProviderID(ofLength(512))
	assert.True(t, isValid)
	_, isValid = ParseProviderID(ofLength(513))
	assert.False(t, isValid)
}

// Whatever is accepted names one server in a URL, and means the same when it is written and read again.
func FuzzParseProviderID(f *testing.F) {
	for _, seed := range []string{
		"openstack:///" + uuid, "openstack://RegionOne/" + strings.ToUpper(uuid), "/" + uuid, "rke2://name", "aws:///zone/i-1",
		"openstack:///..", "openstack:///detail", "openstack:///a?b#c%2f", "openstack://openstack:///a", "/\x00\xff", "/" + strings.Repeat("a", 600),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, isValid := ParseProviderID(text)
		if !isValid {
			require.Zero(t, id)
			return
		}
		require.LessOrEqual(t, len(text), MaxProviderIDLength)
		require.True(t, strings.EqualFold(strings.TrimPrefix(text, scheme), id.Region+"/"+id.ServerID), "nothing is lost or added")

		request, err := url.Parse("/servers/" + url.PathEscape(id.ServerID))
		require.NoError(t, err)
		collection, server := path.Split(path.Clean(request.Path))
		require.Equal(t, "/servers/", collection)
		require.Equal(t, id.ServerID, server)
		require.NotEqual(t, "detail", server, "that is the list of all servers")

		if written := id.String(); len(written) <= MaxProviderIDLength {
			again, _ := ParseProviderID(written)
			require.Equal(t, id, again)
		}
	})
}
