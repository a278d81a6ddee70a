//go:build lab && linux

package dataplane

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/lab"
)

// Node is a server of the lab that runs kube-proxy.
type Node struct {
	Name string
	// Address is its IPv4 address on the private network.
	Address string

	serverID string
	// podPrefix is the first three numbers of its pods' addresses, such as "10.244.1.".
	podPrefix string
	proxy     *cluster.Process
}

func (n *Node) namespace() namespace { return namespace(n.serverID) }

// bootNodes starts the servers, in a security group that admits only each other and their pods.
func (t T) bootNodes() {
	t.clearRoutes()
	name := lab.Name("node")
	group, err := groups.Create(t.Context(), t.Cloud.Neutron, groups.CreateOpts{Name: name}).Extract()
	require.NoError(t, err)
	t.securityGroupID = group.ID
	t.admit(rules.CreateOpts{RemoteGroupID: group.ID})
	t.admit(rules.CreateOpts{RemoteIPPrefix: clusterCIDR})
	for i, server := range t.Cloud.Boot(servers.CreateOpts{Name: name, Max: 3, SecurityGroups: []string{group.ID}}) {
		t.Nodes = append(t.Nodes, &Node{Name: server.Name, serverID: server.ID, podPrefix: fmt.Sprintf("10.244.%d.", i+1)})
	}
}

func (t T) admit(rule rules.CreateOpts) (ruleID string) {
	t.Helper()
	rule.SecGroupID = t.securityGroupID
	rule.Direction = rules.DirIngress
	rule.EtherType = rules.EtherType4
	created, err := rules.Create(t.Context(), t.Cloud.Neutron, rule).Extract()
	require.NoError(t, err)
	return created.ID
}

// OpenPorts lets anyone reach any port of the Nodes, as an operator might by hand.
func (t T) OpenPorts() (closePorts func()) {
	t.Helper()
	id := t.admit(rules.CreateOpts{RemoteIPPrefix: "0.0.0.0/0"})
	return func() { assert.NoError(t, rules.Delete(t.Context(), t.Cloud.Neutron, id).ExtractErr()) }
}

// clearRoutes empties the lab's router, since every run uses the same pod CIDRs.
func (t T) clearRoutes() {
	none := routers.UpdateOpts{Routes: &[]routers.Route{}}
	require.NoError(t, routers.Update(t.Context(), t.Cloud.Neutron, lab.Setting(t.T.T, "ROUTER_ID"), none).Err)
}

func (t T) joinNodes() {
	for _, n := range t.Nodes {
		t.Register(n.Name, cluster.Ready, cluster.SystemUUID(n.serverID), cluster.PodCIDRs(n.podPrefix+"0/24"))
	}
	for _, n := range t.Nodes {
		n.Address = t.Node(n.Name, cluster.IsInitialized).Status.Addresses[0].Address
		t.startProxy(n)
	}
	for _, n := range t.Nodes {
		t.Node(n.Name, cluster.IsRouted)
		t.awaitProxy(n)
	}
}

func (t T) startProxy(n *Node) {
	t.Helper()
	t.ip("", "netns", "exec", n.serverID, "sysctl", "-qw", "net.ipv4.ip_forward=1")
	var err error
	n.proxy, err = cluster.StartProcess(cluster.Command("ip", "netns", "exec", n.serverID,
		filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), "kube-proxy"), "--kubeconfig="+t.Kubeconfig,
		"--hostname-override="+n.Name, "--proxy-mode=nftables", "--cluster-cidr="+clusterCIDR, "--v=2",
		// The zeros keep it from changing settings that belong to the whole machine.
		"--oom-score-adj=0", "--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"))
	require.NoError(t, err)
}

func (t T) awaitProxy(n *Node) {
	t.Helper()
	t.Await("kube-proxy to write its rules on "+n.Name, func() error {
		if log := n.proxy.Log(); !strings.Contains(log, `"SyncProxyRules complete" ipFamily="IPv4"`) {
			return fmt.Errorf("its log is:\n%s", log)
		}
		return nil
	})
}

func (t T) removeNodes() {
	t.clearRoutes()
	for _, n := range t.Nodes {
		if n.proxy != nil {
			t.stop("kube-proxy", n.proxy)
		}
		assert.NoError(t, servers.Delete(t.Context(), t.Cloud.Nova, n.serverID).ExtractErr())
	}
	if t.securityGroupID != "" {
		t.Await("the servers to leave their security group", func() error {
			return groups.Delete(t.Context(), t.Cloud.Neutron, t.securityGroupID).ExtractErr()
		})
	}
}

// PowerOff stops a Node's server and returns once Nova shows that. The Node goes on saying Ready.
func (t T) PowerOff(n *Node) {
	t.Helper()
	require.NoError(t, servers.Stop(t.Context(), t.Cloud.Nova, n.serverID).ExtractErr())
	t.Cloud.Await(n.serverID, "SHUTOFF")
}

// PowerOn starts a Node's server again, with kube-proxy and no pods, and has the Node report that it is ready.
func (t T) PowerOn(n *Node) {
	t.Helper()
	t.stop("kube-proxy", n.proxy)
	require.NoError(t, servers.Start(t.Context(), t.Cloud.Nova, n.serverID).ExtractErr())
	t.Cloud.Await(n.serverID, "ACTIVE")
	t.startProxy(n)
	t.awaitProxy(n)
	now := metav1.Now().UTC().Format("2006-01-02T15:04:05Z")
	t.patch(n, fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %q}]}}`, now), "status")
}

// Exclude takes a Node out of all load balancers, as an autoscaler does before it removes one.
func (t T) Exclude(n *Node) {
	t.Helper()
	t.patch(n, fmt.Sprintf(`{"metadata": {"labels": {%q: ""}}}`, v1.LabelNodeExcludeBalancers))
}

// Cordon marks a Node unschedulable, as the start of a drain does.
func (t T) Cordon(n *Node) {
	t.Helper()
	t.patch(n, `{"spec": {"unschedulable": true}}`)
}

// Include undoes Exclude and Cordon.
func (t T) Include(n *Node) {
	t.Helper()
	t.patch(n, fmt.Sprintf(`{"metadata": {"labels": {%q: null}}, "spec": {"unschedulable": null}}`, v1.LabelNodeExcludeBalancers))
}

func (t T) patch(n *Node, patch string, subresources ...string) {
	t.Helper()
	_, err := t.Client.CoreV1().Nodes().Patch(t.Context(), n.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	require.NoError(t, err)
}
