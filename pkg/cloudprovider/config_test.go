package cloudprovider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestAMistypedKeyDeletesNoSecurityGroup(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.configure("[LoadBalancer]\nmanage-security-groups=true")
		w.start()
		w.join(2)
		w.expose("web")
		mistype := func() {
			w.configure("[LoadBalancer]\nmanage-securitygroups=true")
			time.Sleep(time.Hour)
		}
		assert.Empty(w, w.writesDuring(mistype))
		assert.InDelta(w, 1, w.metric("cloudprovider_openstack_config_reload_held_back", "[LoadBalancer] manage-securitygroups"), 0)

		groups := len(w.cloud.List("security-groups"))
		w.configure("")
		time.Sleep(time.Minute)
		require.Len(w, w.cloud.List("security-groups"), groups-1, "it can still be turned off on purpose")
	})
}

func TestMisleadingQuotingIsInTheEventOfAFailedLogin(t *testing.T) {
	for line, c := range map[string]struct{ reason, want string }{
		"password=`" + simcloud.Password + "`": {"CloudCredentialsRefused", `401.*cloud.conf:\d+: the backticks around password`},
		"region='RegionOne'":                   {"CloudEndpointMissing", `cloud.conf:\d+: the single quotes around region`},
	} {
		simulateUntraced(t, func(w *world) {
			w.configure(line)
			w.start()
			w.register(w.boot("a").Name)
			time.Sleep(10 * time.Second)
			message := w.event("a", c.reason).Message
			assert.Regexp(w, c.want, message)
			assert.NotContains(w, message, simcloud.Password)
		})
	}
}
