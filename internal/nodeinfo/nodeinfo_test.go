package nodeinfo

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudapi "k8s.io/cloud-provider/api"
)

const uuid = "0a1b2c3d-0000-4000-8000-00000000abcd"

func TestParseProviderID(t *testing.T) {
	var invalid ProviderID
	for text, want := range map[string]ProviderID{
		"openstack:///" + uuid:                  {ServerID: uuid},
		"openstack://RegionOne/" + uuid:         {Region: "RegionOne", ServerID: uuid},
		"/" + uuid:                              {ServerID: uuid},
		"openstack:///" + strings.ToUpper(uuid): {ServerID: uuid},
		"openstack:///Not-A-UUID":               {ServerID: "Not-A-UUID"},
		"":                                      invalid,
		uuid:                                    invalid,
		"openstack://" + uuid:                   invalid,
		"openstack:///":                         invalid,
		"openstack:///..":                       invalid,
		"openstack:///a/b":                      invalid,
		"openstack:///detail":                   invalid,
		"openstack:///detail.json":              invalid,
		"rke2://name":                           invalid,
	} {
		got, isValid := ParseProviderID(text)
		assert.Equal(t, want, got, text)
		assert.Equal(t, want != invalid, isValid, text)
		assert.Equal(t, want.ServerID, ServerID(&v1.Node{Spec: v1.NodeSpec{ProviderID: text}}), text)
	}
}

func TestProviderIDsAreWrittenAsOCCMWritesThem(t *testing.T) {
	assert.Equal(t, "openstack:///"+uuid, ProviderID{ServerID: uuid}.String())
	assert.Equal(t, "openstack://RegionOne/"+uuid, ProviderID{Region: "RegionOne", ServerID: uuid}.String())
}

func TestOnlyAUUIDCountsAsTheSystemUUID(t *testing.T) {
	machineID := strings.ReplaceAll(uuid, "-", "")
	for reported, want := range map[string]string{uuid: uuid, strings.ToUpper(uuid): uuid, machineID: "", uuid + "/x": "", "": ""} {
		node := &v1.Node{Status: v1.NodeStatus{NodeInfo: v1.NodeSystemInfo{SystemUUID: reported}}}
		assert.Equal(t, want, SystemUUID(node), reported)
	}
}

func TestIPsComeInTheOrderOfTheTypesAskedFor(t *testing.T) {
	node := &v1.Node{Status: v1.NodeStatus{Addresses: []v1.NodeAddress{
		{Type: v1.NodeExternalIP, Address: "203.0.113.1"},
		{Type: v1.NodeHostName, Address: "10.0.0.9"},
		{Type: v1.NodeInternalIP, Address: "fd00::1"},
		{Type: v1.NodeInternalIP, Address: "not an address"},
		{Type: v1.NodeInternalIP, Address: "10.0.0.1"},
	}}}
	assert.Equal(t, "[fd00::1 10.0.0.1 203.0.113.1]", fmt.Sprint(IPs(node, v1.NodeInternalIP, v1.NodeExternalIP)))
	assert.Empty(t, IPs(node, v1.NodeHostName), "a host name is no IP, whatever it looks like")
}

func TestOnlyTheCloudProviderTaintMakesANodeUninitialized(t *testing.T) {
	node := &v1.Node{Spec: v1.NodeSpec{Taints: []v1.Taint{{Key: cloudapi.TaintNodeShutdown}}}}
	assert.False(t, IsUninitialized(node))
	node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: cloudapi.TaintExternalCloudProvider})
	assert.True(t, IsUninitialized(node))
}

func TestTheDeprecatedZoneLabelWins(t *testing.T) {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1.LabelTopologyZone: "current"}}}
	assert.Equal(t, "current", Zone(node))
	node.Labels[v1.LabelFailureDomainBetaZone] = "deprecated"
	assert.Equal(t, "deprecated", Zone(node))
}
