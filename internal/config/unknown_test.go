package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNewUnknownKeys(t *testing.T) {
	isolate(t)
	const old = minimal + "[LoadBalancer]\nold-key=1\n"
	entry := cloudsYAML("a")
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{old, minimal, nil},
		{old, minimal + "\n\n[loadbalancer]\nenabled=true\nOld_Key=2", nil},
		{old, old + "use-octavia=true\n[BlockStorage]\nbs-version=v3\n[Empty]", nil},
		{old, old + "manage-securty-groups=true\nmanage-securty-groups=true", []string{"[LoadBalancer] manage-securty-groups"}},
		{old, old + "[Route]\nold-key=1\ninternal-lb", []string{"[Route] old-key", "[Route] internal-lb"}},
		{old, old + "[LoadBalancr]\ninternal-lb", []string{"[LoadBalancr] internal-lb"}},
		{old, old + "[LoadBalancer \"a\"]\ninternal-lb", []string{`[LoadBalancer "a"] internal-lb`}},
		{old, old + "[LoadBalancerNamespace]\ntrusted", []string{"[LoadBalancerNamespace] trusted"}},
		{old, old + "[LoadBalancerNamespace \"team-*\"]\ntrusted", []string{`[LoadBalancerNamespace "team-*"] trusted`}},
		{old, old + "[BlockStorage]\ninternal-lb", []string{"[BlockStorage] internal-lb"}},
		{minimal, minimal + "Tail0fSecret==", []string{"[Global] (line 6)"}},
		{minimal + "Tail0fSecret==", minimal + "\nTail0fSecret==", nil},
		{entry, entry + "    volume_api_version: 3", nil},
		{entry, entry + "      pasword: x\n    regoin_name: y", []string{"entry: regoin_name", "auth: pasword"}},
	} {
		var got []string
		for _, key := range mustLoad(t, c.after).NewUnknownKeys(mustLoad(t, c.before)) {
			got = append(got, key.Name)
		}
		assert.Equal(t, c.want, got, c.after)
	}
}
