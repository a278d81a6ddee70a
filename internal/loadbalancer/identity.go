package loadbalancer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// namePrefix starts OCCM's names of load balancers. It uses each name as a tag too.
const namePrefix = "kube_service_"

// identity is what a Service's resources are named and marked. The names and
// descriptions are OCCM's, so that it can take them back.
type identity struct {
	namespace, service, uid string
	clusterName, clusterID  string
	// formerUID is set while the Service takes over from the one it was restored from.
	formerUID string
}

func identityOf(service *v1.Service, clusterName, clusterID string) identity {
	return identity{namespace: service.Namespace, service: service.Name, uid: string(service.UID), clusterName: clusterName, clusterID: clusterID}
}

func limited(text string) string { return strings.ToValidUTF8(text[:min(len(text), 255)], "") }

func (id identity) suffix() string { return "_" + id.namespace + "_" + id.service }

func (id identity) name() string { return limited(namePrefix + id.clusterName + id.suffix()) }

// isName reports whether a name or tag is the Service's, under any cluster name.
func (id identity) isName(name string) bool {
	return name == id.name() || strings.HasPrefix(name, namePrefix) && strings.HasSuffix(name, id.suffix())
}

// inTreeName holds the UID, and so is the one name that proves ownership.
func (id identity) inTreeName() string {
	name := "a" + strings.ReplaceAll(id.uid, "-", "")
	return name[:min(len(name), 32)]
}

func (id identity) childName(kind string, index int) string {
	return limited(fmt.Sprintf("%s_%d_%s", kind, index, id.name()))
}

func (id identity) groupName(uid string) string {
	return limited(fmt.Sprintf("lb-sg-%s-%s-%s", uid, id.namespace, id.service))
}

func (id identity) groupDescription() string {
	return limited(fmt.Sprintf("Security Group for %s/%s Service LoadBalancer in cluster %s", id.namespace, id.service, id.clusterName))
}

// description is for any cluster if clusterName is empty, as a prefix.
func (id identity) description(clusterName string) string {
	return limited(fmt.Sprintf("Kubernetes external service %s/%s from cluster %s", id.namespace, id.service, clusterName))
}

const floatingPrefix = "Floating IP for "

// isIn reports whether some tags hold the Service's mark of a kind.
func (id identity) isIn(kind ownership.Kind, tags []string) bool {
	return slices.ContainsFunc(kind.In(tags), func(uid string) bool { return uid == id.uid || uid == id.formerUID && uid != "" })
}

// marked returns the tags of a Neutron object that is for the Service alone.
func (id identity) marked(tags []string) []string {
	return id.inCluster(ownership.Service.Set(tags, id.uid))
}

func (id identity) inCluster(tags []string) []string {
	if id.clusterID == "" {
		return tags
	}
	return ownership.Cluster.Set(tags, id.clusterID)
}

// tagsOf returns a load balancer's tags. On an Octavia that has none, ours are
// kept at the end of the description.
func tagsOf(lb *loadbalancers.LoadBalancer) []string {
	inDescription := slices.DeleteFunc(strings.Fields(lb.Description), func(word string) bool { return !ownership.IsOurs(word) })
	// OCCM writes an empty tag for none.
	return with(slices.DeleteFunc(slices.Clone(lb.Tags), func(tag string) bool { return tag == "" }), inDescription...)
}

func describedWith(description string, tags []string) string {
	var words, ours []string
	for _, word := range strings.Fields(description) {
		if !ownership.IsOurs(word) {
			words = append(words, word)
		}
	}
	for _, tag := range tags {
		if ownership.IsOurs(tag) && len(ownership.Cluster.In([]string{tag})) == 0 {
			ours = append(ours, tag)
		}
	}
	description, suffix := strings.Join(words, " "), strings.Join(append([]string{""}, ours...), " ")
	return strings.ToValidUTF8(description[:min(len(description), 255-len(suffix))], "") + suffix
}

// with returns a copy of a set that has some more items.
func with(set []string, items ...string) []string {
	set = append([]string{}, set...)
	for _, item := range items {
		if !slices.Contains(set, item) {
			set = append(set, item)
		}
	}
	return set
}

func isSameSet(a, b []string) bool {
	add, remove := ownership.Diff(a, b)
	return len(add) == 0 && len(remove) == 0
}
