package integration

import (
	"crypto/tls"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestTheFirstVersionWithoutTheTaintHasAllLabels(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	list, err := w.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	versions, err := w.WatchNodes(t.Context(), list.ResourceVersion)
	require.NoError(t, err)
	defer versions.Stop()

	foreignTaint := v1.Taint{Key: "node.cluster.x-k8s.io/uninitialized", Effect: v1.TaintEffectNoSchedule}
	image := v1.ContainerImage{Names: []string{"pause"}, SizeBytes: 1}
	servers := map[string]simcloud.Server{}
	join := func(i int) {
		s := w.cloud.Boot(simcloud.Server{Name: fmt.Sprint("node-", i), Host: fmt.Sprint("compute", i%4), Zone: "Zone A (new)"})
		servers[s.Name] = s
		how := []cluster.NodeOption{cluster.SystemUUID(s.ID), cluster.ProviderID("openstack:///" + s.ID), cluster.NodeIP(s.IP()), cluster.Ready}
		w.Register(s.Name, how[i%len(how)], func(n *v1.Node) {
			n.Spec.Taints = append(n.Spec.Taints, foreignTaint)
			n.Status.Images = []v1.ContainerImage{image}
			n.Status.NodeInfo.KubeletVersion = "v1.34.3"
			n.Status.VolumesInUse = []v1.UniqueVolumeName{"data"}
			n.Status.Conditions = append(n.Status.Conditions, v1.NodeCondition{Type: v1.NodeDiskPressure, Status: v1.ConditionFalse})
		})
	}
	for i := range 20 {
		join(i)
	}
	w.start("[Labels]\nhost-id-key=topology.scs.community/host-id")
	w.Node("node-0", cluster.IsInitialized)
	for i := range 20 {
		join(20 + i)
	}

	timeout := time.After(2 * time.Minute)
	for seen := map[string]bool{}; len(seen) < len(servers); {
		var node *v1.Node
		select {
		case event := <-versions.ResultChan():
			node = event.Object.(*v1.Node)
		case <-timeout:
			t.Fatalf("only %d Nodes lost the taint", len(seen))
		}
		if cluster.IsWaiting(node) || seen[node.Name] {
			continue
		}
		seen[node.Name] = true
		s := servers[node.Name]
		assert.Equal(t, "openstack:///"+s.ID, node.Spec.ProviderID)
		assert.Subset(t, node.Labels, map[string]string{
			"topology.openstack.org/host-id":           s.HostID(),
			"topology.scs.community/host-id":           s.HostID(),
			"topology.kubernetes.io/zone":              "Zone-A-new",
			"failure-domain.beta.kubernetes.io/zone":   "Zone-A-new",
			"topology.kubernetes.io/region":            "RegionOne",
			"failure-domain.beta.kubernetes.io/region": "RegionOne",
			"node.kubernetes.io/instance-type":         "m1.small",
			"beta.kubernetes.io/instance-type":         "m1.small",
		})
		assert.Contains(t, node.Spec.Taints, foreignTaint)
	}
	for name, s := range servers {
		node := w.Node(name, cluster.IsInitialized)
		assert.Equal(t, []string{"InternalIP " + s.IP(), "Hostname " + name}, cluster.Addresses(node))
		assert.Equal(t, []v1.ContainerImage{image}, node.Status.Images, "what the cache leaves out is not lost")
		assert.Equal(t, "v1.34.3", node.Status.NodeInfo.KubeletVersion)
		assert.Len(t, node.Status.VolumesInUse, 1)
		assert.Len(t, node.Status.Conditions, 2)
		assert.Greater(t, len(node.ManagedFields), 1)
	}
}

func TestRegionalIDsFromACloudsYAMLOnAnOldNova(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.cloud.Configure(func(s *simcloud.Settings) { s.MaxMicroversion = 1 })
	s := w.cloud.Boot(simcloud.Server{Name: "a", Flavor: simcloud.Flavor{ID: "42", Name: "deleted"}})
	w.Register("a.novalocal")
	w.RunController(cluster.ControllerOptions{Env: []string{"OS_CCM_REGIONAL=true"}, CloudConfig: w.Write("clouds.yaml", fmt.Sprintf(`
clouds:
  openstack:
    region_name: RegionOne
    auth: {auth_url: "%s/identity", application_credential_id: %s, application_credential_secret: %s}
`, w.cloudURL, simcloud.AppCredID, simcloud.Password))})

	node := w.Node("a.novalocal", cluster.IsInitialized)
	assert.Equal(t, "openstack://RegionOne/"+s.ID, node.Spec.ProviderID)
	assert.Equal(t, "42", node.Labels[v1.LabelInstanceTypeStable])
}

func TestStuckNodesSayWhyAndRecover(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	twin1 := w.boot("twin")
	twin2 := w.boot("twin")
	wired := w.boot("wired")
	w.Register("missing")
	w.Register("twin")
	w.Register("wired", cluster.SystemUUID(wired.ID), cluster.NodeIP("192.0.2.1"))
	w.Register(w.boot("fine").Name)
	w.start("", "--concurrent-node-syncs=1")

	w.Node("fine", cluster.IsInitialized)
	w.Event("missing", "ServerNotFound")
	assert.Contains(t, w.Event("twin", "ServerAmbiguous").Message, twin1.ID)
	assert.Contains(t, w.Event("twin", "ServerAmbiguous").Message, twin2.ID)
	assert.Contains(t, w.Event("wired", "NodeIPMismatch").Message, wired.IP())
	for _, name := range []string{"missing", "twin", "wired"} {
		assert.True(t, cluster.IsWaiting(w.Node(name)))
	}

	w.boot("missing")
	w.cloud.Delete(twin1.ID)
	w.cloud.Rewire(wired.ID, func(ports []simcloud.Port) []simcloud.Port {
		return append(ports, simcloud.Port{Network: "second", IPs: []string{"192.0.2.1"}})
	})
	w.Node("missing", cluster.IsInitialized)
	assert.Equal(t, "openstack:///"+twin2.ID, w.Node("twin", cluster.IsInitialized).Spec.ProviderID)
	assert.Equal(t, []string{"InternalIP 192.0.2.1", "Hostname wired"}, cluster.Addresses(w.Node("wired", cluster.IsInitialized)))
}

func TestEachFaultOnTheWayToTheCloudIsNamedAndNoSecretLeaks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var certificate atomic.Pointer[tls.Certificate]
	w.serveTLS(&certificate, nil)
	trusted, trustedPEM, _ := newCertificate(t)
	untrusted, _, _ := newCertificate(t)
	w.cloud.Configure(func(s *simcloud.Settings) { s.Password = "another" })
	w.Register(w.boot("a").Name)
	controller := w.start("password="+simcloud.Password+"#tail\nca-file="+w.Write("ca.pem", trustedPEM), "--v=10")

	assert.Contains(t, w.Event("a", "CloudUnreachable").Message, w.cloudURL)
	certificate.Store(&untrusted)
	assert.Regexp(t, `Keystone at https://.* is issued by .*ca-file`, w.Event("a", "CloudCertificateUntrusted").Message)
	certificate.Store(&trusted)
	assert.Contains(t, w.Event("a", "CloudCredentialsRefused").Message, "cloud.conf:8: password is cut short")
	w.cloud.Configure(func(s *simcloud.Settings) { s.Password = simcloud.Password })
	w.Node("a", cluster.IsInitialized)

	events, err := cluster.Events(t.Context(), w.Client, "a", "")
	require.NoError(t, err)
	output := controller.Log() + fmt.Sprint(events)
	assert.Contains(t, output, "OpenStack request")
	assert.NotContains(t, output, simcloud.Password)
	assert.NotContains(t, output, "#tail")
	assert.NotRegexp(t, `token-[0-9a-f]{8}-`, output)
}
