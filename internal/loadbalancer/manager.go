// Package loadbalancer gives Services their Octavia load balancers. Each pass
// works out what is desired, plans against what is observed, and applies the plan.
package loadbalancer

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/reconcile"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Cluster is what a Manager knows of the cluster.
type Cluster struct {
	Name     string
	Nodes    corelisters.NodeLister
	Services corelisters.ServiceLister
}

// Manager is the framework's LoadBalancer. Whatever calls it, it locks the
// Service and reads it and the Nodes again: the framework's copies can be stale.
type Manager struct {
	ctx     context.Context //nolint:containedctx // The lifetime of shared reads.
	clouds  *cloud.Set
	cluster Cluster

	// Start sets these.
	client       kubernetes.Interface
	reporter     *reporter
	nodesChanged chan struct{}

	serviceLocks, loadBalancerLocks coalesce.Locks

	mu       sync.Mutex
	reader   *reader
	memories map[types.UID]*memory
}

var _ cloudprovider.LoadBalancer = (*Manager)(nil)

// memory is what is kept of a Service between passes. Its lock guards it.
type memory struct {
	unsettledUntil time.Time
	// refusedIP is why Neutron would not attach refusedAddress, for as long as the Service asks for that.
	refusedIP      error
	refusedAddress netip.Addr
	// last is the outcome of the last pass, if it worked, and inputs is a digest of all it went by.
	last      *outcome
	inputs    [sha256.Size]byte
	askedID   string
	noticedAt map[string]time.Time
}

// New returns a Manager that reads the cloud until ctx ends.
func New(ctx context.Context, clouds *cloud.Set, cluster Cluster) *Manager {
	return &Manager{ctx: ctx, clouds: clouds, cluster: cluster, memories: map[types.UID]*memory{}}
}

// Wants reports whether a Service is ours to give a load balancer.
func Wants(service *v1.Service) bool {
	return service.Spec.Type == v1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil && service.DeletionTimestamp == nil
}

// latest returns nil if the Service is gone.
func (m *Manager) latest(service *v1.Service) *v1.Service {
	latest, err := m.cluster.Services.Services(service.Namespace).Get(service.Name)
	if err != nil || latest.UID != service.UID {
		return nil
	}
	return latest
}

func (m *Manager) allServices() []*v1.Service {
	all, _ := m.cluster.Services.List(labels.Everything()) // A cache never fails.
	return all
}

func (m *Manager) newJob(service *v1.Service) *job {
	r := m.clouds.Default()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reader == nil || m.reader.Client != r.Client {
		m.reader = newReader(m.ctx, r.Client)
	}
	if m.memories[service.UID] == nil {
		m.memories[service.UID] = &memory{}
	}
	return &job{
		cloud: m.reader, service: service, set: readSettings(service, r.Config), memory: m.memories[service.UID],
		id:    identityOf(service, m.cluster.Name, ownership.ClusterID(m.cluster.Services)),
		locks: &m.loadBalancerLocks,
		nodes: func() []*v1.Node { return reconcile.AllNodes(m.cluster.Nodes) },
		reread: func() *settings {
			if latest := m.latest(service); latest != nil && Wants(latest) {
				return readSettings(latest, r.Config)
			}
			return nil
		},
		isLive: func(uid string) bool {
			return slices.ContainsFunc(m.allServices(), func(s *v1.Service) bool { return string(s.UID) == uid })
		},
	}
}

// digest covers all that a pass goes by, but for the annotations that it writes.
func (j *job) digest(backends []backend) [sha256.Size]byte {
	annotations := maps.Clone(j.service.Annotations)
	delete(annotations, idAnnotation)
	delete(annotations, addressAnnotation)
	spec, _ := json.Marshal(j.service.Spec) // It came from JSON.
	text := fmt.Appendf(spec, "%p %q %v", j.cloud, annotations, j.id)
	for _, b := range backends {
		text = fmt.Append(text, b.name, " ", b.serverID, b.addresses)
	}
	return sha256.Sum256(text)
}

// isDone reports whether the last pass went by the same inputs.
func (j *job) isDone() bool {
	m, id := j.memory, j.set.loadBalancerID
	return m.last != nil && (id == m.last.loadBalancerID || id == m.askedID) && m.inputs == j.digest(backendsOf(j.nodes(), j.set.selector))
}

// sync returns nil, and no error, for a Service that no longer wants a load
// balancer. Unless it is to check for drift, it calls nothing if nothing changed.
func (m *Manager) sync(ctx context.Context, service *v1.Service, checksDrift bool) (*outcome, error) {
	unlock, err := m.serviceLocks.Lock(ctx, string(service.UID))
	if err != nil {
		return nil, err
	}
	defer unlock()

	for passes := 1; ; passes++ {
		if service = m.latest(service); service == nil || !Wants(service) {
			return nil, nil
		}
		j := m.newJob(service)
		if j.set.ip != j.memory.refusedAddress {
			j.memory.refusedAddress = netip.Addr{}
		}
		if checksDrift || !j.isDone() {
			j.memory.last, err = j.ensure(ctx)
			j.memory.inputs, j.memory.askedID = j.digest(j.backends), j.set.loadBalancerID
			m.reporter.notices(j)
			if errors.Is(err, errStartOver) && passes < 4 {
				continue
			}
			if err := m.reporter.result(ctx, service, err); err != nil {
				return nil, err
			}
			m.reporter.update(j)
		}
		result := j.memory.last
		return result, m.record(ctx, service, map[string]*string{idAnnotation: &result.loadBalancerID, addressAnnotation: new(result.address.String())}, &result.status)
	}
}

// EnsureLoadBalancer waits through provisioning, or until ctx ends.
func (m *Manager) EnsureLoadBalancer(ctx context.Context, _ string, service *v1.Service, _ []*v1.Node) (_ *v1.LoadBalancerStatus, err error) {
	defer observe("loadbalancer_ensure", time.Now(), &err)
	result, err := m.sync(ctx, service, false)
	if err != nil {
		return nil, err
	}
	if result == nil {
		return nil, cloudprovider.ImplementedElsewhere // The framework is about to hear of the change.
	}
	return result.status.DeepCopy(), nil
}

// UpdateLoadBalancer only completes the interface. The framework is not told of
// changes to Nodes, which the Manager follows by itself.
func (*Manager) UpdateLoadBalancer(context.Context, string, *v1.Service, []*v1.Node) error {
	return nil
}

// GetLoadBalancer says "exists" of any Service that could be ours, for on a
// "no" the framework drops the finalizer. EnsureLoadBalancerDeleted finds out.
func (*Manager) GetLoadBalancer(_ context.Context, _ string, service *v1.Service) (*v1.LoadBalancerStatus, bool, error) {
	return service.Status.LoadBalancer.DeepCopy(), service.Spec.LoadBalancerClass == nil, nil
}

// GetLoadBalancerName returns OCCM's name.
func (m *Manager) GetLoadBalancerName(_ context.Context, clusterName string, service *v1.Service) string {
	return identityOf(service, clusterName, "").name()
}

// EnsureLoadBalancerDeleted succeeds only when nothing of the Service's is left.
func (m *Manager) EnsureLoadBalancerDeleted(ctx context.Context, _ string, service *v1.Service) (err error) {
	defer observe("loadbalancer_delete", time.Now(), &err)
	unlock, err := m.serviceLocks.Lock(ctx, string(service.UID))
	if err != nil {
		return err
	}
	defer unlock()
	if latest := m.latest(service); latest != nil {
		service = latest
	}
	j := m.newJob(service)
	j.isDeleting, j.memory.last = true, nil
	isKept, err := j.remove(ctx)
	if err := m.reporter.result(ctx, service, err); err != nil {
		return err
	}
	m.forget(service.UID)
	if service.DeletionTimestamp != nil {
		return nil
	}
	annotations := map[string]*string{addressAnnotation: nil}
	if !isKept {
		annotations[idAnnotation] = nil
	}
	return m.record(ctx, service, annotations, nil)
}

func (m *Manager) forget(uid types.UID) {
	m.reporter.failures.Clear(uid)
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.memories, uid)
}

// Preview returns what a pass over a Service would change, and the Warnings that
// it would give. It writes nothing. The error is why the Service would not be served.
func (m *Manager) Preview(ctx context.Context, service *v1.Service) (_ []Change, warnings []*report.Problem, err error) {
	j := m.newJob(service)
	j.isPreview, j.isDeleting = true, !Wants(service)
	if j.isDeleting {
		_, err = j.remove(ctx)
	} else if _, err = j.ensure(ctx); errors.Is(err, errStartOver) {
		err = nil
	}
	if errors.Is(err, errChanging) {
		return j.changes, append(j.notices, errChanging), nil
	}
	return j.changes, j.notices, err
}
