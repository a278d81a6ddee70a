package loadbalancer

import (
	"context"
	"regexp"
	"slices"
	"strings"

	servicehelper "k8s.io/cloud-provider/service/helpers"

	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// Orphan is a resource of this cluster whose Service is gone. Nothing deletes one.
type Orphan struct {
	Kind, ID, Name string
	// IsMarked is false if only the cluster's name ties it to this cluster, which another may share.
	IsMarked bool
}

// living is the Services that have resources, or may.
type living struct {
	cluster   Cluster
	clusterID string
	// keys are their UIDs, names, annotated IDs and addresses.
	keys map[string]bool
}

func (m *Manager) living() living {
	l := living{cluster: m.cluster, clusterID: ownership.ClusterID(m.cluster.Services), keys: map[string]bool{}}
	for _, s := range m.allServices() {
		if !Wants(s) && !servicehelper.HasLBFinalizer(s) {
			continue
		}
		id := identityOf(s, m.cluster.Name, "")
		for _, key := range []string{
			id.uid, id.name(), floatingPrefix + id.description(id.clusterName), s.Annotations[idAnnotation], s.Annotations[takeOverAnnotation], s.Spec.LoadBalancerIP,
		} {
			l.keys[key] = key != ""
		}
	}
	return l
}

// judge goes by marks where there are any, and otherwise by names.
func (l living) judge(tags []string, isNamedForCluster bool, keys ...string) (isOrphan, isMarked bool) {
	isAlive := func(key string) bool { return l.keys[key] }
	if clusters := ownership.Cluster.In(tags); len(clusters) > 0 {
		return slices.Contains(clusters, l.clusterID) && !slices.ContainsFunc(ownership.Service.In(tags), isAlive), true
	}
	return isNamedForCluster && !slices.ContainsFunc(keys, isAlive), false
}

var groupUID = regexp.MustCompile(`^lb-sg-([0-9a-f-]{36})-`)

// Orphans lists load balancers, floating IPs and security groups. It writes nothing.
func (m *Manager) Orphans(ctx context.Context) (orphans []Orphan, _ error) {
	cloud, l, isIdle := m.clouds.Default().Client, m.living(), map[string]bool{"": true}
	loadBalancers, err := cloud.LoadBalancers(ctx)
	if err != nil {
		return nil, err
	}
	for _, lb := range loadBalancers {
		rest, isNamed := strings.CutPrefix(lb.Name, namePrefix+l.cluster.Name+"_")
		isOrphan, isMarked := l.judge(lb.Tags, isNamed && strings.Count(rest, "_") == 1, append(with(lb.Tags), lb.Name)...)
		isShared := slices.ContainsFunc(lb.Tags, func(tag string) bool {
			return isServiceTag(tag) && !strings.HasPrefix(tag, namePrefix+l.cluster.Name+"_")
		})
		if isOrphan && !isShared && !l.keys[lb.ID] {
			orphans = append(orphans, Orphan{"load balancer", lb.ID, lb.Name, isMarked})
			isIdle[lb.VipPortID] = true
		}
	}

	floatingIPs, err := cloud.FloatingIPs(ctx)
	if err != nil {
		return nil, err
	}
	for _, ip := range floatingIPs {
		isNamed := strings.HasPrefix(ip.Description, floatingPrefix+"Kubernetes external service ") && strings.HasSuffix(ip.Description, " from cluster "+l.cluster.Name)
		if isOrphan, isMarked := l.judge(ip.Tags, isNamed, ip.Description); isOrphan && !l.keys[ip.FloatingIP] && isIdle[ip.PortID] {
			orphans = append(orphans, Orphan{"floating IP", ip.ID, ip.FloatingIP, isMarked})
		}
	}

	groups, err := cloud.SecurityGroups(ctx)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		if match := groupUID.FindStringSubmatch(group.Name); match != nil {
			if isOrphan, isMarked := l.judge(group.Tags, strings.HasSuffix(group.Description, " in cluster "+l.cluster.Name), match[1]); isOrphan {
				orphans = append(orphans, Orphan{"security group", group.ID, group.Name, isMarked})
			}
		}
	}
	return orphans, nil
}
