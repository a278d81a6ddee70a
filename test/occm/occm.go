// Package occm holds what OCCM v1.36.0 left on the lab: five Services, two of
// them sharing, with managed security groups, and three Nodes with routes.
package occm

import (
	_ "embed"
	"encoding/json"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

//go:embed left-by-occm.json
var recorded string

// Config is the lines of cloud.conf that it ran with.
const Config = "[LoadBalancer]\nmanage-security-groups=true\nsubnet-id=" + simcloud.SubnetV4ID + "\nfloating-network-id=" + simcloud.PublicNetworkID + "\n"

// Legacy is the objects of the cluster and the cloud. Timestamps and nulls are left out.
type Legacy struct {
	Services []*v1.Service
	Nodes    []*v1.Node

	LoadBalancers, Listeners, Pools, HealthMonitors, FloatingIPs, Ports, Routers []simcloud.Object

	Members        map[string][]simcloud.Object
	SecurityGroups []simcloud.Object `json:"security_groups"`
}

// Load returns a new copy, on the simulator's project and networks.
func Load() *Legacy {
	var l Legacy
	if err := json.Unmarshal([]byte(strings.NewReplacer(
		"f7d24f70cd164f618bb09b96e8e96746", simcloud.ProjectID,
		"0940c896-75d0-4886-a866-c1ab4cd8c123", simcloud.PrivateNetworkID,
		"b00175b3-f249-4e96-a08d-d5894aa1c951", simcloud.SubnetV4ID,
		"94310072-44c7-4f98-9025-e134c98b3d2a", simcloud.SubnetV6ID,
		"098b8701-6668-4ca3-8928-c37d663612be", simcloud.PublicNetworkID,
	).Replace(recorded)), &l); err != nil {
		panic(err)
	}
	return &l
}

// Install puts the cloud's objects in a simulator.
func (l *Legacy) Install(cloud *simcloud.Cloud) {
	for _, port := range l.Ports {
		l.installPort(cloud, port)
	}
	put := func(table string, objects []simcloud.Object, parent, parents string) {
		for _, o := range objects {
			if parent != "" {
				o[parent] = simcloud.Texts(o, parents, "id")[0]
			}
			cloud.Put(table, o)
		}
	}
	put("loadbalancers", l.LoadBalancers, "", "")
	put("listeners", l.Listeners, "loadbalancer_id", "loadbalancers")
	put("pools", l.Pools, "loadbalancer_id", "loadbalancers")
	put("healthmonitors", l.HealthMonitors, "pool_id", "pools")
	put("floatingips", l.FloatingIPs, "", "")
	put("security-groups", l.SecurityGroups, "", "")
	for poolID, members := range l.Members {
		for _, member := range members {
			member["pool_id"] = poolID
			cloud.Put("members", member)
		}
	}
	for _, group := range l.SecurityGroups {
		rules, _ := group["security_group_rules"].([]any)
		for _, rule := range rules {
			cloud.Put("security-group-rules", rule.(simcloud.Object))
		}
	}
	cloud.Set("routers", simcloud.RouterID, simcloud.Object{"routes": l.Routers[0]["routes"]})
}

func (l *Legacy) installPort(cloud *simcloud.Cloud, port simcloud.Object) {
	id := simcloud.Text(port, "id")
	device := simcloud.Text(port, "device_id")
	if port["device_owner"] == "Octavia" {
		cloud.Put("ports", port)
	}
	for _, node := range l.Nodes {
		if node.Spec.ProviderID == "openstack:///"+device {
			cloud.Boot(simcloud.Server{
				ID: device, Name: node.Name, Zone: node.Labels[v1.LabelTopologyZone],
				Ports: []simcloud.Port{{ID: id, Network: "private", IPs: simcloud.Texts(port, "fixed_ips", "ip_address")}},
			})
			cloud.Set("ports", id, simcloud.Object{"security_groups": port["security_groups"], "allowed_address_pairs": port["allowed_address_pairs"]})
		}
	}
}
