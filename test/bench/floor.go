package main

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// initializer is a bare client that initializes a Node which it has just registered. It reads nothing, and asks no cloud.
type initializer func(*v1.Node) error

func labelsOf(s simcloud.Server) map[string]string {
	return map[string]string{
		v1.LabelTopologyZone: s.Zone, v1.LabelFailureDomainBetaZone: s.Zone,
		v1.LabelTopologyRegion: simcloud.Region, v1.LabelFailureDomainBetaRegion: simcloud.Region,
		v1.LabelInstanceTypeStable: s.Flavor.Name, v1.LabelInstanceType: s.Flavor.Name,
		cluster.HostIDLabel: s.HostID(),
	}
}

func byServerName(servers []simcloud.Server) map[string]simcloud.Server {
	index := map[string]simcloud.Server{}
	for _, s := range servers {
		index[s.Name] = s
	}
	return index
}

// floor is the cheapest that any controller could do: two small patches.
func (r *run) floor(servers []simcloud.Server) initializer {
	serverOf := byServerName(servers)
	return func(node *v1.Node) error {
		s := serverOf[node.Name]
		labels, err := json.Marshal(labelsOf(s))
		if err != nil {
			return err
		}
		patch := fmt.Appendf(nil, `{"metadata":{"labels":%s},"spec":{"providerID":"openstack:///%s","taints":null}}`, labels, s.ID)
		if _, err := r.cluster.Client.CoreV1().Nodes().Patch(r.ctx, s.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
		patch = fmt.Appendf(nil, `{"status":{"addresses":[{"type":"InternalIP","address":%q},{"type":"Hostname","address":%q}]}}`, s.IP(), s.Name)
		_, err = r.cluster.Client.CoreV1().Nodes().Patch(r.ctx, s.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	}
}
