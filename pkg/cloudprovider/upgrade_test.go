package cloudprovider

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/occm"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

var recordFormat = flag.String("record-format", "", "save what this version leaves behind as testdata/formats/`NUMBER`")

// savedCluster is what a release left in a cluster and its cloud. The files are
// never rewritten: a release that changes what is stored adds a folder of its own.
type savedCluster struct {
	// Config is the lines of cloud.conf that it ran with.
	Config, ClusterCIDR string
	// KeptIPs are the floating IPs that must outlive the Services.
	KeptIPs []string
	// FoundIPs must outlive them too, on the ports where they were found.
	FoundIPs []string `json:",omitempty"`
	Nodes    []v1.Node
	Services []v1.Service
	Cloud    simcloud.Snapshot
}

// clustersToSave each build a cluster, and say what cannot be read from it.
var clustersToSave = map[string]func(w *world) savedCluster{
	"plain": func(w *world) savedCluster {
		saved := w.startToSave("")
		w.expose("web", cluster.Ports("80", "53/UDP"))
		w.expose("local", cluster.Local, cluster.From("192.0.2.0/24"), with("proxy-protocol", "true"))
		return saved
	},
	"internal": func(w *world) savedCluster {
		saved := w.startToSave("")
		w.expose("anywhere", cluster.Internal)
		w.expose("fixed", cluster.Internal, cluster.At("10.0.1.1"))
		return saved
	},
	"shared": func(w *world) savedCluster {
		saved := w.startToSave("")
		w.expose("sharer", with("load-balancer-id", cluster.LoadBalancerID(w.expose("owner"))), cluster.Ports("81"))
		w.expose("heir", with("load-balancer-id", cluster.LoadBalancerID(w.expose("leaver"))), cluster.Ports("81"))
		w.withdraw("leaver")
		return saved
	},
	"adopted": func(w *world) savedCluster {
		w.inherit(loadLegacy())
		w.spareIP("203.0.113.100")
		w.alter("plain", cluster.At("203.0.113.100"))
		w.start()
		return savedCluster{Config: occm.Config, KeptIPs: []string{"203.0.113.100", "203.0.113.216"}}
	},
	"security-groups": func(w *world) savedCluster {
		saved := w.startToSave("[LoadBalancer]\n" + managedGroups)
		w.expose("web", cluster.Ports("80", "53/UDP"), cluster.Local)
		return saved
	},
	"kept-ip": func(w *world) savedCluster {
		saved := w.startToSave("")
		keep := with("keep-floatingip", "true")
		w.spareIP("203.0.113.100")
		saved.KeptIPs = []string{
			cluster.Address(w.expose("kept", keep)),
			cluster.Address(w.expose("chosen", cluster.At("203.0.113.100"))),
			cluster.Address(w.expose("gone-internal", keep)),
		}
		w.change("gone-internal", cluster.Internal)
		return saved
	},
	"found-ip": func(w *world) savedCluster {
		saved := w.startToSave("")
		portID := w.sparePort("10.0.1.1")
		w.cloud.Set("floatingips", w.spareIP("203.0.113.100"), object{"port_id": portID})
		w.expose("web", with("port-id", portID))
		saved.FoundIPs = []string{"203.0.113.100"}
		return saved
	},
	"routes": func(w *world) savedCluster {
		w.turnOnRoutes()
		w.start()
		w.podNode(2, cluster.PodCIDRs("10.244.2.0/24", "fd00:0:0:2::/64"))
		w.podNode(3)
		return savedCluster{Config: routed, ClusterCIDR: w.clusterCIDR}
	},
	"octavia-without-tags": func(w *world) savedCluster {
		w.cloud.Configure(func(s *simcloud.Settings) { s.OctaviaVersion = 4 })
		saved := w.startToSave("")
		w.expose("web", cluster.Ports("80", "53/UDP"))
		return saved
	},
}

func (w *world) startToSave(config string) savedCluster {
	w.configure(config)
	w.start()
	w.join(2)
	return savedCluster{Config: config}
}

// save returns what this version leaves behind in one of clustersToSave.
func save(t *testing.T, build func(*world) savedCluster) (content []byte) {
	t.Helper()
	simulateUntraced(t, func(w *world) {
		saved := build(w)
		time.Sleep(settling)
		saved.Nodes = w.allNodes()
		saved.Services = w.allServices()
		saved.Cloud = w.cloud.Snapshot()
		var err error
		content, err = json.MarshalIndent(saved, "", " ")
		require.NoError(w, err)
	})
	return append(content, '\n')
}

func (w *world) allNodes() []v1.Node {
	list, err := w.api.CoreV1().Nodes().List(w.ctx, metav1.ListOptions{})
	require.NoError(w, err)
	slices.SortFunc(list.Items, func(a, b v1.Node) int { return strings.Compare(a.Name, b.Name) })
	for i := range list.Items {
		list.Items[i].ResourceVersion = ""
	}
	return list.Items
}

func (w *world) allServices() []v1.Service {
	list, err := w.api.CoreV1().Services("").List(w.ctx, metav1.ListOptions{})
	require.NoError(w, err)
	slices.SortFunc(list.Items, func(a, b v1.Service) int { return strings.Compare(a.Name, b.Name) })
	for i := range list.Items {
		list.Items[i].ResourceVersion = ""
	}
	return list.Items
}

// restore installs a saved cluster, a day later, and starts no controller.
func (w *world) restore(path string) (saved savedCluster) {
	content, err := os.ReadFile(path)
	require.NoError(w, err)
	require.NoError(w, json.Unmarshal(content, &saved))
	time.Sleep(24 * time.Hour)

	w.cloud.Restore(saved.Cloud)
	w.configure(saved.Config)
	w.clusterCIDR = saved.ClusterCIDR
	require.NoError(w, w.api.Tracker().Delete(serviceResource, "default", "kubernetes"))
	for _, node := range saved.Nodes {
		require.NoError(w, w.api.Tracker().Add(&node))
	}
	for _, service := range saved.Services {
		w.addService(service.DeepCopy())
	}
	return saved
}

func (saved savedCluster) loadBalancerServices() (names []string) {
	for _, service := range saved.Services {
		if service.Spec.Type == v1.ServiceTypeLoadBalancer {
			names = append(names, service.Name)
		}
	}
	return names
}

func TestWhatEarlierReleasesStoredIsTakenOverAndDeletedCleanly(t *testing.T) {
	if *recordFormat != "" {
		folder := filepath.Join("testdata", "formats", *recordFormat)
		require.NoError(t, os.Mkdir(folder, 0o750))
		for name, build := range clustersToSave {
			require.NoError(t, os.WriteFile(filepath.Join(folder, name+".json"), save(t, build), 0o600))
		}
	}
	paths, err := filepath.Glob("testdata/formats/*/*.json")
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(paths), len(clustersToSave))

	for _, path := range paths {
		name := strings.TrimSuffix(strings.TrimPrefix(path, "testdata/formats/"), ".json")
		t.Run(name+"/taken over", func(t *testing.T) {
			simulateUntraced(t, func(w *world) {
				saved := w.restore(path)
				w.assertAddsOnlyTags(saved, name == "1/kept-ip")
				w.assertAtRest()
				assert.Equal(w, saved.Nodes, w.allNodes())
				w.assertServicesGainedOnlyTheirLocationAndConditions(saved)
				w.assertPoolsFollowANewNode(saved)
				w.assertDeletedCleanly(saved)
			})
		})
		t.Run(name+"/deleted while no controller ran", func(t *testing.T) {
			simulateUntraced(t, func(w *world) {
				saved := w.restore(path)
				for _, name := range saved.loadBalancerServices() {
					w.alter(name, deleting)
				}
				w.start()
				w.assertDeletedCleanly(saved)
			})
		})
	}
}

// assertAddsOnlyTags is the whole migration. Each floating IP gets the record of keep-floatingip, and the router the cluster's tags.
// In format 1, a floating IP that was not allocated for its Service, as that of "chosen" was not, also lacks its user's tag.
func (w *world) assertAddsOnlyTags(saved savedCluster, lacksUserTag bool) {
	w.Helper()
	var want []string
	for _, ip := range w.cloud.List("floatingips") {
		put := "PUT /network/v2.0/floatingips/" + simcloud.Text(ip, "id") + "/tags/openstack-ccm_"
		for _, service := range saved.Services {
			isItsAddress := cluster.Address(&service) == ip["floating_ip_address"]
			isAllocated := slices.Contains(simcloud.Texts(ip, "tags"), "openstack-ccm_service_"+string(service.UID))
			switch {
			case !isItsAddress:
			case service.Annotations[cluster.AnnotationPrefix+"keep-floatingip"] == "true":
				want = append(want, put+"keep_"+string(service.UID))
			case isAllocated:
				want = append(want, put+"releasable")
			case lacksUserTag:
				want = append(want, put+"user_"+string(service.UID))
			}
		}
	}
	if saved.ClusterCIDR != "" {
		put := "PUT /network/v2.0/routers/" + simcloud.RouterID + "/tags/openstack-ccm_"
		id := string(w.service("kubernetes").UID)
		want = append(want, put+"cluster_"+id)
		for cidr := range strings.SplitSeq(saved.ClusterCIDR, ",") {
			want = append(want, put+"pods_"+id[:8]+"_94abcb2d_"+strings.Replace(cidr, "/", "_", 1)) // That starts the SHA-256 of "kubernetes".
		}
	}
	assert.ElementsMatch(w, want, w.writesDuring(func() {
		w.start()
		time.Sleep(settling)
	}))
}

func (w *world) assertServicesGainedOnlyTheirLocationAndConditions(saved savedCluster) {
	w.Helper()
	services := w.allServices()
	for i, service := range services {
		if service.Spec.Type == v1.ServiceTypeLoadBalancer {
			assert.Contains(w, service.Annotations[locationAnnotation], simcloud.ProjectID)
			assert.EqualValues(w, "True", w.condition(service.Name, "LoadBalancerReady").Status)
			services[i].Status.Conditions = saved.Services[i].Status.Conditions
		}
		if saved.Services[i].Annotations[locationAnnotation] == "" {
			withoutLocation(&service)
		}
	}
	assert.Equal(w, saved.Services, services)
}

// assertPoolsFollowANewNode tells a controller that took over from one that stood aside.
func (w *world) assertPoolsFollowANewNode(saved savedCluster) {
	w.Helper()
	w.register(w.boot("late").Name, cluster.Ready)
	time.Sleep(settling)
	assert.Len(w, simcloud.Where(w.cloud, "members", "name", "late"), len(saved.Cloud.Tables["pools"]))
}

func (w *world) assertDeletedCleanly(saved savedCluster) {
	w.Helper()
	w.withdraw(saved.loadBalancerServices()...)
	kept := slices.Clone(saved.FoundIPs)
	for _, address := range saved.KeptIPs {
		kept = append(kept, address+" free")
	}
	assert.ElementsMatch(w, kept, w.floatingAddresses())
	left := simcloud.Leftovers(w.cloud)
	delete(left, "floatingips")
	assert.Empty(w, left)

	// Nova keeps no record of a purged server, so only the Node's labels can prove where it was.
	for _, name := range []string{"other-1", "other-2"} {
		w.adopt(name)
	}
	purged := saved.Cloud.Servers[0]
	w.cloud.Purge(purged.ID)
	w.edit(purged.Name, cluster.NotReady)
	w.within(refreshPeriod+7*time.Minute, purged.Name, isDeleted)

	if saved.ClusterCIDR == "" {
		return
	}
	// The other server stays, so only the tags on its port say that the route and the pair are ours.
	stays := saved.Cloud.Servers[1]
	require.NotEmpty(w, w.pairs(stays))
	w.deleteNode(stays.Name)
	time.Sleep(settling)
	assert.Empty(w, w.routes())
	assert.Empty(w, w.pairs(stays))
	assert.Empty(w, w.byID("ports", stays.Ports[0].ID)["tags"])
}
