package cloudprovider

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	k8stesting "k8s.io/client-go/testing"

	"github.com/openstack-ccm/openstack-ccm/internal/topology"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// joinMetal registers a machine of the one Ironic service, and returns its server once it is initialized.
func (w *world) joinMetal(name string, flavor simcloud.Flavor, limit time.Duration) simcloud.Server {
	w.Helper()
	s := w.cloud.Boot(simcloud.Server{Name: name, Host: "ironic", Flavor: flavor})
	w.register(name, cluster.Ready, cluster.SystemUUID(s.ID))
	w.within(limit, name, cluster.IsInitialized)
	return s
}

func (w *world) hostOf(name string) string { return w.node(name).Labels[cluster.HostIDLabel] }

func TestEachBareMetalServerIsAHostOfItsOwn(t *testing.T) {
	simulate(t, func(w *world) {
		w.configure("[Labels]\nhost-id-key=" + topology.SCSHostLabel)
		w.start()
		first := w.joinMetal("metal-0", simcloud.Metal, time.Second)
		w.joinMetal("metal-1", simcloud.Metal, time.Second)
		machine := w.join(1)[0]
		own := w.hostOf("metal-0")
		assert.Regexp(w, "^[0-9a-f]{56}$", own)
		assert.NotContains(w, []string{first.HostID(), w.hostOf("metal-1")}, own)
		assert.Equal(w, machine.HostID(), w.hostOf(machine.Name))
		assert.Equal(w, 2, w.cloud.Count("/flavors"), "one read for each flavor")

		written := w.nodeWrites()[0].(k8stesting.UpdateAction).GetObject().(*v1.Node)
		assert.False(w, cluster.IsWaiting(written))
		assert.Subset(w, written.Labels, map[string]string{cluster.HostIDLabel: own, topology.SCSHostLabel: own}, "in the write that removes the taint")

		writes := len(w.nodeWrites())
		w.cloud.Migrate(first.ID, "another-ironic-service", "az1")
		w.start()
		time.Sleep(time.Minute)
		cure := w.cloud.Inject(simcloud.Fault{Path: "/flavors", Status: http.StatusInternalServerError})
		w.start()
		time.Sleep(time.Minute)
		cure()
		w.cloud.Configure(func(s *simcloud.Settings) { s.ForbidsExtraSpecs = true })
		w.start()
		time.Sleep(time.Minute)
		assert.Len(w, w.nodeWrites(), writes, "the label is stable")
	})
}

func TestBareMetalNodesWithNovasHostIDAreCorrected(t *testing.T) {
	deleted := simcloud.Flavor{ID: "gone", Name: "bm.old", ExtraSpecs: simcloud.Metal.ExtraSpecs}
	for name, c := range map[string]struct {
		flavor       simcloud.Flavor
		microversion int
	}{
		"by the flavor":             {simcloud.Metal, 93},
		"on an old Nova":            {simcloud.Metal, 53},
		"if the flavor was deleted": {deleted, 93},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				w.cloud.Configure(func(s *simcloud.Settings) { s.MaxMicroversion = c.microversion })
				s := w.adopt("metal")
				w.cloud.Update(s.ID, func(s *simcloud.Server) { s.Flavor = c.flavor })
				w.edit("metal", cluster.Label(cluster.HostIDLabel, s.HostID()))
				w.start()
				time.Sleep(5 * time.Second)
				assert.Contains(w, w.event("metal", "LabelChanged").Message, fmt.Sprintf("from %s to %s", s.HostID(), w.hostOf("metal")))
			})
		})
	}
}

func TestACloudThatHidesExtraSpecsDelaysNoNode(t *testing.T) {
	for name, c := range map[string]struct {
		fault simcloud.Fault
		limit time.Duration
	}{
		"by its policy":              {simcloud.Fault{}, time.Second},
		"behind a proxy that fails":  {simcloud.Fault{Status: http.StatusBadGateway}, 3 * time.Second},
		"behind a proxy that stalls": {simcloud.Fault{Hangs: true}, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulateUntraced(t, func(w *world) {
				w.cloud.Configure(func(s *simcloud.Settings) { s.ForbidsExtraSpecs = true })
				c.fault.Path = "/os-extra_specs"
				w.cloud.Inject(c.fault)
				w.start()
				first := w.joinMetal("metal-0", simcloud.Metal, c.limit)
				reads := w.cloud.Count("/flavors")
				w.joinMetal("metal-1", simcloud.Metal, time.Second)
				assert.Equal(w, reads, w.cloud.Count("/flavors"), "it is not asked for each Node")
				time.Sleep(20 * time.Minute)
				assert.Equal(w, c.fault.Status == 0 && !c.fault.Hangs, w.cloud.Count("/flavors") == reads, "only a policy is taken to last")
				assert.Equal(w, []string{first.HostID(), first.HostID()}, []string{w.hostOf("metal-0"), w.hostOf("metal-1")})

				w.configure("[Labels]\nbare-metal-flavor=" + simcloud.Metal.Name)
				time.Sleep(15 * time.Second)
				assert.NotContains(w, []string{first.HostID(), w.hostOf("metal-1")}, w.hostOf("metal-0"))
			})
		})
	}
}

func TestBareMetalIsCorrectedOnceItsExtraSpecsCanBeRead(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.cloud.Configure(func(s *simcloud.Settings) { s.MaxMicroversion = 53 })
		cure := w.cloud.Inject(simcloud.Fault{Path: "/os-extra_specs", Status: http.StatusBadGateway})
		w.start()
		s := w.joinMetal("metal", simcloud.Metal, 3*time.Second)
		assert.Equal(w, s.HostID(), w.hostOf("metal"))
		cure()
		time.Sleep(6 * time.Minute)
		assert.NotEqual(w, s.HostID(), w.hostOf("metal"))
	})
}
