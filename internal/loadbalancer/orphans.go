package loadbalancer

import (
	"context"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// Orphan is a resource of this cluster whose Service is gone. The controller never deletes one.
type Orphan struct {
	Kind, ID, Name string
	// IsMarked is false if only the cluster's name ties it to this cluster, and no tag. Another cluster may have that name.
	IsMarked bool
}

// Users are the Services of a cluster that have resources, or may.
type Users struct {
	ClusterName, ClusterID string
	Requests               []model.Request
}

// Orphans lists the load balancers, floating IPs and security groups that none of some Users accounts for. It writes nothing.
func Orphans(ctx context.Context, scope *cloud.Scope, users Users) ([]Orphan, error) {
	loadBalancers, err := scope.Client.LoadBalancers(ctx)
	if err != nil {
		return nil, err
	}
	floatingIPs, err := scope.Client.FloatingIPs(ctx)
	if err != nil {
		return nil, err
	}
	securityGroups, err := scope.Client.SecurityGroups(ctx)
	if err != nil {
		return nil, err
	}

	rule := newOrphanRule(users)
	var orphans []Orphan
	orphanedPorts := sets.New[string]()
	for _, lb := range loadBalancers {
		if rule.matchesLoadBalancer(lb) {
			orphans = append(orphans, Orphan{Kind: "load balancer", ID: lb.ID, Name: lb.Name, IsMarked: hasClusterTag(lb.Tags)})
			orphanedPorts.Insert(lb.VipPortID)
		}
	}
	for _, ip := range floatingIPs {
		isUnused := ip.PortID == "" || orphanedPorts.Has(ip.PortID)
		if isUnused && rule.matchesFloatingIP(ip) {
			orphans = append(orphans, Orphan{Kind: "floating IP", ID: ip.ID, Name: ip.FloatingIP, IsMarked: hasClusterTag(ip.Tags)})
		}
	}
	for _, group := range securityGroups {
		if rule.matchesGroup(group) {
			orphans = append(orphans, Orphan{Kind: "security group", ID: group.ID, Name: group.Name, IsMarked: hasClusterTag(group.Tags)})
		}
	}
	return orphans, nil
}

func hasClusterTag(tags []string) bool { return len(ownership.Cluster.In(tags)) > 0 }

// orphanRule says which resources are this cluster's, and no Service's.
type orphanRule struct {
	clusterName, clusterID string
	// inUse has the Services' UIDs, names, descriptions, annotated IDs and addresses.
	inUse sets.Set[string]
}

func newOrphanRule(users Users) orphanRule {
	inUse := sets.New[string]()
	for _, r := range users.Requests {
		inUse.Insert(r.Owner.UID, r.Owner.LoadBalancerName(), r.Owner.FloatingIPDescription(), r.LoadBalancerID, r.TakeOverFrom, r.LoadBalancerIP.String(), r.RecordedAddress.String())
		for _, ip := range r.PublishedIPs {
			inUse.Insert(ip.String())
		}
	}
	return orphanRule{clusterName: users.ClusterName, clusterID: users.ClusterID, inUse: inUse.Delete("")}
}

// matches goes by a resource's tags if they name a cluster, and otherwise by its names.
func (o orphanRule) matches(tags []string, isNamedForCluster bool, names ...string) bool {
	if hasClusterTag(tags) {
		return slices.Contains(ownership.Cluster.In(tags), o.clusterID) && !o.inUse.HasAny(ownership.Service.In(tags)...)
	}
	return isNamedForCluster && !o.inUse.HasAny(names...)
}

func (o orphanRule) matchesLoadBalancer(lb model.LoadBalancer) bool {
	prefix := model.NamePrefix + o.clusterName + "_"
	isOfAnotherCluster := func(tag string) bool { return model.IsServiceName(tag) && !strings.HasPrefix(tag, prefix) }
	if o.inUse.Has(lb.ID) || slices.ContainsFunc(lb.Tags, isOfAnotherCluster) {
		return false
	}
	isNamedForCluster := model.ClusterInName(lb.Name) == o.clusterName
	return o.matches(lb.Tags, isNamedForCluster, model.WithTags(lb.Tags, lb.Name)...)
}

func (o orphanRule) matchesFloatingIP(ip model.FloatingIP) bool {
	isNamedForCluster := model.ClusterInDescription(ip.Description) == o.clusterName
	return !o.inUse.Has(ip.FloatingIP) && o.matches(ip.Tags, isNamedForCluster, ip.Description)
}

func (o orphanRule) matchesGroup(group groups.SecGroup) bool {
	uid := model.UIDInGroupName(group.Name)
	return uid != "" && o.matches(group.Tags, model.ClusterInDescription(group.Description) == o.clusterName, uid)
}
