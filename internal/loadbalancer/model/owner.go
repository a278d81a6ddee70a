package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

const (
	// NamePrefix starts OCCM's names of load balancers. OCCM uses each name as a tag too.
	NamePrefix = "kube_service_"
	// FloatingIPDescriptionPrefix starts the description of every floating IP that we or OCCM allocated.
	FloatingIPDescriptionPrefix = "Floating IP for Kubernetes external service "

	// maxTextLength is the most that OpenStack takes for a name or a description.
	maxTextLength = 255
)

// Owner is the Service that cloud resources are named after and tagged for. The
// names and descriptions are OCCM's, so that OCCM can take the resources back.
type Owner struct {
	Namespace, Name, UID   string
	ClusterName, ClusterID string
	// FormerUID is set while the Service takes over from the one that it was restored from.
	FormerUID string
}

// Truncate cuts a name or a description to the length that OpenStack takes.
func Truncate(text string) string { return truncateTo(text, maxTextLength) }

func truncateTo(text string, length int) string {
	return strings.ToValidUTF8(text[:min(len(text), length)], "")
}

func (o Owner) nameSuffix() string { return "_" + o.Namespace + "_" + o.Name }

// LoadBalancerName returns kube_service_<cluster>_<namespace>_<name>.
func (o Owner) LoadBalancerName() string {
	return Truncate(NamePrefix + o.ClusterName + o.nameSuffix())
}

// IsNamedBy reports whether a name or a tag is LoadBalancerName, under any cluster name.
func (o Owner) IsNamedBy(name string) bool {
	return name == o.LoadBalancerName() || IsServiceName(name) && strings.HasSuffix(name, o.nameSuffix())
}

// IsOfNamespace reports whether a load balancer was made for a Service of this one's cluster and namespace.
func (o Owner) IsOfNamespace(lb *LoadBalancer) bool {
	return o.IsOfCluster(lb.Tags) && strings.HasPrefix(lb.Name, NamePrefix+o.ClusterName+"_"+o.Namespace+"_")
}

// WasAllocatedInNamespace reports whether a floating IP was allocated for a Service of this one's cluster and namespace.
func (o Owner) WasAllocatedInNamespace(ip *FloatingIP) bool {
	return o.IsOfCluster(ip.Tags) && strings.HasPrefix(ip.Description, FloatingIPDescriptionPrefix+o.Namespace+"/")
}

// IsOfCluster reports whether some tags name the Service's cluster.
func (o Owner) IsOfCluster(tags []string) bool {
	return slices.Contains(ownership.Cluster.In(tags), o.ClusterID)
}

// IsServiceName reports whether a name or a tag is the LoadBalancerName of any Service.
func IsServiceName(name string) bool { return strings.HasPrefix(name, NamePrefix) }

// InTreeName returns the in-tree provider's name for the load balancer. It holds
// the UID, and so is the one name that proves ownership.
func (o Owner) InTreeName() string {
	return truncateTo("a"+strings.ReplaceAll(o.UID, "-", ""), 32)
}

// PartName returns the name of the "listener", "pool" or "monitor" of the Service's nth port.
func (o Owner) PartName(kind string, index int) string {
	return Truncate(fmt.Sprintf("%s_%d_%s", kind, index, o.LoadBalancerName()))
}

// LoadBalancerDescription returns the description of a new load balancer.
func (o Owner) LoadBalancerDescription() string {
	return Truncate(fmt.Sprintf("Kubernetes external service %s/%s from cluster %s", o.Namespace, o.Name, o.ClusterName))
}

// FloatingIPDescription returns the description of a new floating IP.
func (o Owner) FloatingIPDescription() string {
	return Truncate(o.floatingIPDescriptionStart() + o.ClusterName)
}

// IsDescribedBy reports whether a description is FloatingIPDescription, under any cluster name.
func (o Owner) IsDescribedBy(description string) bool {
	return strings.HasPrefix(description, o.floatingIPDescriptionStart())
}

func (o Owner) floatingIPDescriptionStart() string {
	return fmt.Sprintf("%s%s/%s from cluster ", FloatingIPDescriptionPrefix, o.Namespace, o.Name)
}

// GroupName returns the name of the Service's security group.
func (o Owner) GroupName() string { return o.groupNameFor(o.UID) }

// GroupNames returns GroupName, and the name of the former Service's group if there is one.
func (o Owner) GroupNames() []string {
	if o.FormerUID == "" {
		return []string{o.GroupName()}
	}
	return []string{o.GroupName(), o.groupNameFor(o.FormerUID)}
}

func (o Owner) groupNameFor(uid string) string {
	return Truncate(fmt.Sprintf("lb-sg-%s-%s-%s", uid, o.Namespace, o.Name))
}

// GroupDescription returns the description of a new security group.
func (o Owner) GroupDescription() string {
	return Truncate(fmt.Sprintf("Security Group for %s/%s Service LoadBalancer in cluster %s", o.Namespace, o.Name, o.ClusterName))
}

// IsIn reports whether some tags hold the Service's UID, or its former one, in a tag of a kind.
func (o Owner) IsIn(kind ownership.Kind, tags []string) bool {
	uids := kind.In(tags)
	return slices.Contains(uids, o.UID) || o.FormerUID != "" && slices.Contains(uids, o.FormerUID)
}

// Tagged returns a copy of some tags that names this Service and this cluster, and no others.
func (o Owner) Tagged(tags []string) []string {
	return o.WithClusterTag(ownership.Service.Set(tags, o.UID))
}

// WithClusterTag returns tags that name this cluster and no other, if its ID is known.
func (o Owner) WithClusterTag(tags []string) []string {
	if o.ClusterID == "" {
		return tags
	}
	return ownership.Cluster.Set(tags, o.ClusterID)
}
