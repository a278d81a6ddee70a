// Package loadbalancer is the engine that gives a Service its Octavia load balancer.
// It finds the load balancer, locks it, observes it, asks package plan what to
// change, and applies that. It knows a Service only as a model.Request and a model.Spec.
package loadbalancer

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// ErrOutdated ends a Reconcile whose Source is no longer current. Start another, with a new Source.
var ErrOutdated = errors.New("the Service or the configuration has changed")

// Source is one version of a Service, under one configuration.
type Source interface {
	Request() model.Request
	// Nodes returns those that may get the Service's traffic, as they are now. The
	// engine asks as late as it can, since it may have waited minutes for Octavia.
	Nodes() []model.Node
	// Spec returns what a load balancer should hold, with the members in the roles that they should have now.
	Spec(model.Site, []model.Node) model.Spec
	// Origins says where each value that is sent to the cloud came from.
	Origins() model.Origins
	// IsCurrent is false once the Service or the configuration has changed.
	IsCurrent() bool
}

// Cluster is the evidence that the cluster gives about whose a load balancer is.
type Cluster interface {
	HasService(uid string) bool
	// OtherServices returns those that want a load balancer, are not known to have it in another cloud, and that isWanted.
	OtherServices(scope *cloud.Scope, isWanted func(model.OtherService) bool) []model.OtherService
	NodeNamesAndAddresses() sets.Set[string]
}

// Result is what a Reconcile or a Release did. It is valid beside an error too.
type Result struct {
	// LoadBalancerID and Addresses say where the Service is served, after a Reconcile that worked.
	LoadBalancerID string
	Addresses      []netip.Addr

	// Location is the zero Location unless a load balancer of the Service's was found.
	Location model.Location

	// Changes are the steps that were taken, or in a dry run would be.
	Changes []report.Change
	// HasChangedMembers is set if one of those changed the members of a pool.
	HasChangedMembers bool
	// MembersBecause says why the last of those took traffic from a Node that is still eligible, if it did.
	MembersBecause string
	// NeedsRepair is set if the Service is served, and another pass is needed soon all the same.
	NeedsRepair bool
	// Defect, if it is set, is the reason: something that Octavia accepted and did not do.
	Defect *report.Problem
	// RequeueAfter is not 0 if a replacement needs another pass then.
	RequeueAfter time.Duration
	// Announcement is not empty if the floating IP has moved to another load balancer, and says so.
	Announcement string
	// IsMissing is set if the cloud has no load balancer of the Service's.
	IsMissing bool
	// Notices are problems that stopped nothing.
	Notices []*report.Problem
	// Sharers are the UIDs of the other Services on a load balancer that has had its floating IP changed, or has gained a UDP or SCTP listener.
	Sharers []string
	// LostIPs are the floating IPs that were released, or detached for good.
	LostIPs []netip.Addr

	// Inspection is nil, but for after an Inspect.
	Inspection *Inspection

	// HasKeptAnnotated is set if a Release left the load balancer in Request.LoadBalancerID, for others.
	HasKeptAnnotated bool
}

// Engine serves any number of Services at once, and has them share their reads.
type Engine struct {
	ctx      context.Context //nolint:containedctx // The lifetime of shared reads.
	cluster  Cluster
	isDryRun bool

	// serviceLocks are by UID, and are taken before loadBalancerLocks, which are by ID.
	serviceLocks, loadBalancerLocks coalesce.Locks

	turns  turns
	checks runningChecks

	mu sync.Mutex
	// readers are by the name of the cloud.
	readers   map[string]scopeReaders
	histories map[string]*history
}

// scopeReaders are the readers for the Scope of a generation.
type scopeReaders struct {
	readers

	generation int64
}

// history is what the engine knows of a Service and the cloud cannot show. The Service's lock guards it.
type history struct {
	// unsettledUntil is how long a create that got no answer may still show up.
	unsettledUntil time.Time
	// generation is that of the Scope of the last plan that was carried out, or 0.
	generation int64
	// refusedIP is kept for as long as the Service asks for that address.
	refusedIP model.RefusedIP
	// replacement is zero unless one is under way.
	replacement replacementMemory
	// pools is nil unless the Service follows endpoints, and nothing was written since they were read.
	pools *knownPools
	// members spare a drift check its lists of them. They are nil if anything was written since they were read.
	members memberMemory
}

// New returns an Engine that reads the cloud until ctx ends.
func New(ctx context.Context, cluster Cluster) *Engine {
	return &Engine{ctx: ctx, cluster: cluster, readers: map[string]scopeReaders{}, histories: map[string]*history{}, checks: runningChecks{byPass: map[*pass]runningCheck{}}}
}

// NewDryRun returns an Engine that reports the changes it would make, and makes none.
func NewDryRun(ctx context.Context, cluster Cluster) *Engine {
	e := New(ctx, cluster)
	e.isDryRun = true
	return e
}

// Reconcile brings the cloud in line with a Service. It waits through provisioning, or until ctx ends.
func (e *Engine) Reconcile(ctx context.Context, scope *cloud.Scope, source Source) (Result, error) {
	p := e.newPass(scope, source.Request())
	p.source = source
	return e.run(ctx, p, p.reconcile)
}

// Release removes what a Service has in the cloud. It succeeds only when nothing is left to remove.
func (e *Engine) Release(ctx context.Context, scope *cloud.Scope, request model.Request) (Result, error) {
	p := e.newPass(scope, request)
	return e.run(ctx, p, p.release)
}

// Finds reports whether a cloud has a load balancer of a Service's. It writes nothing, so several clouds can be asked at once.
func (e *Engine) Finds(ctx context.Context, scope *cloud.Scope, request model.Request) (bool, error) {
	found, err := e.newPass(scope, request).find(ctx)
	if len(found.candidates) > 0 {
		return true, nil
	}
	problem, isProblem := errors.AsType[*report.Problem](err)
	switch {
	case !isProblem:
		return false, err
	case problem.Reason == model.ReasonNotOurs && request.LoadBalancerID == "":
		return true, nil // Two could be the Service's, and its pass will say so.
	case problem.Reason == model.ReasonNotOurs, problem.Reason == model.ReasonElsewhere:
		return false, nil
	}
	return false, err
}

// IsWithoutOctavia reports whether an error shows that a cloud has no Octavia, or none that our login may use.
func IsWithoutOctavia(scope *cloud.Scope, err error) bool {
	return scope.Client.LoginError() == nil && (openstack.Is(err, openstack.NoEndpoint) || openstack.Is(err, openstack.Refused))
}

// Forget drops what the engine knows of a Service that is gone, or has been released.
func (e *Engine) Forget(uid string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.histories, uid)
}

func (e *Engine) readersOf(scope *cloud.Scope) readers {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.readers[scope.Name].generation != scope.Generation {
		e.readers[scope.Name] = scopeReaders{readers: newReaders(e.ctx, scope.Client), generation: scope.Generation}
	}
	return e.readers[scope.Name].readers
}

func (e *Engine) newPass(scope *cloud.Scope, request model.Request) *pass {
	prompt := e.readersOf(scope).prompt
	e.mu.Lock()
	defer e.mu.Unlock()
	uid := request.Owner.UID
	if e.histories[uid] == nil {
		e.histories[uid] = &history{}
	}
	return &pass{engine: e, cloud: prompt, scope: scope, request: request, history: e.histories[uid]}
}

func (e *Engine) run(ctx context.Context, p *pass, work func(context.Context) error) (Result, error) {
	unlock, err := e.serviceLocks.Lock(ctx, p.request.Owner.UID)
	if err != nil {
		return Result{}, err
	}
	defer unlock()

	err = work(ctx)
	if errors.Is(err, errChanging) {
		p.notice(errChanging)
		return p.result, nil
	}
	if err != nil && !report.IsTransient(err) && p.request.FloatingIP.Keep {
		_ = p.recordKeep(ctx) // The first error is the one to act on, and brings another try.
	}
	return p.result, err
}
