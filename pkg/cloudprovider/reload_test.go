package cloudprovider

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const reloadMetric = "cloudprovider_openstack_config_last_reload_successful"

func (w *world) changePassword(password string) {
	w.cloud.Configure(func(s *simcloud.Settings) { s.Password = password })
	w.cloud.RevokeTokens()
}

func TestACorrectedFileTakesEffectWithin10Seconds(t *testing.T) {
	simulate(t, func(w *world) {
		w.configure("auth-url=" + simcloud.InProcessURL + "/nowhere/v3")
		w.register(w.boot("a").Name)
		w.start()
		time.Sleep(time.Hour)

		w.configure("tenant-name=typo")
		time.Sleep(10 * time.Second)
		assert.NotEmpty(w, w.events("a", "CloudCredentialsRefused"), "with no good file to keep, Events are about the new one")
		assert.InDelta(w, 1, w.metric("cloudprovider_openstack_credentials_refused", ""), 0)
		w.configure("")
		w.within(10*time.Second, "a", cluster.IsInitialized)
		assert.Zero(w, w.metric("cloudprovider_openstack_credentials_refused", ""))
	})
}

func TestAFileThatHangsDoesNotHoldUpItsCorrection(t *testing.T) {
	simulate(t, func(w *world) {
		w.start()
		s := w.join(1)[0]
		w.cloud.Inject(simcloud.Fault{Path: "/tokens", Times: 1, Hangs: true})
		w.configure("tenant-name=other")
		time.Sleep(3 * time.Second)
		w.configure("[Labels]\nhost-id-key=" + scsKey)
		w.within(5*time.Second, s.Name, cluster.HasLabel(scsKey, s.HostID()))
	})
}

func TestNewSettingsReachNodesWithin10Seconds(t *testing.T) {
	simulate(t, func(w *world) {
		w.configure("[Nodes]\nunmanaged-selector=metal")
		w.start()
		s := w.join(1)[0]
		w.register(w.boot("metal").Name, cluster.Label("metal", ""))
		time.Sleep(time.Hour + time.Minute)

		w.configure("[Labels]\nhost-id-key=" + scsKey + "\n[Networking]\npublic-network-name=private")
		time.Sleep(10 * time.Second)
		assert.Equal(w, s.HostID(), w.node(s.Name).Labels[scsKey])
		assert.Equal(w, v1.NodeExternalIP, w.node(s.Name).Status.Addresses[0].Type)
		assert.True(w, cluster.IsInitialized(w.node("metal")))
	})
}

func TestAPasswordCanBeRotatedInEitherOrder(t *testing.T) {
	inFile := func(w *world) { w.configure("password=new") }
	inKeystone := func(w *world) { w.changePassword("new") }
	for _, steps := range [][]func(*world){{inFile, inKeystone}, {inKeystone, inFile}} {
		simulate(t, func(w *world) {
			w.start()
			w.join(1)
			steps[0](w)
			time.Sleep(20 * time.Minute)
			steps[1](w)
			w.register(w.boot("late").Name)
			w.within(10*time.Second, "late", cluster.IsInitialized)
			assert.InDelta(w, 1, w.metric(reloadMetric, ""), 0)
		})
	}
}

func TestTheLastGoodConfigurationStays(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"syntax":   func(w *world) { w.configure(`password="open`) },
		"empty":    func(w *world) { require.NoError(w, os.Truncate(w.configPath, 0)) },
		"missing":  func(w *world) { require.NoError(w, os.Remove(w.configPath)) },
		"password": func(w *world) { w.configure("password=wrong") },
		"region":   func(w *world) { w.configure("region=Nowhere") },
		"password, in an outage": func(w *world) {
			w.join(1)
			cure := w.cloud.Inject(simcloud.Fault{Status: http.StatusServiceUnavailable})
			w.configure("password=wrong")
			time.Sleep(time.Minute)
			cure()
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.start() // With no Nodes it has not logged in, like a standby.
				spoil(w)
				time.Sleep(time.Hour)
				assert.Zero(w, w.metric(reloadMetric, ""))
				w.cloud.RevokeTokens()
				w.register(w.boot("late").Name)
				w.within(2*time.Second, "late", cluster.IsInitialized)
				if name == "password" {
					assert.Less(w, w.cloud.Count("/tokens"), 25, "a wrong password is not tried every few seconds")
				}

				w.configure("")
				time.Sleep(3 * time.Second)
				assert.InDelta(w, 1, w.metric(reloadMetric, ""), 0)
			})
		})
	}
}
