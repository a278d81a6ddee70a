package labels

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Plan is what to write to one Node.
type Plan struct {
	// newProviderID is empty if the Node has one.
	newProviderID string
	changes       []change
	// Unresolved is why a label may still be wrong afterwards, or nil.
	Unresolved error
}

func (p Plan) isEmpty() bool { return p.newProviderID == "" && len(p.changes) == 0 }

// Apply makes the changes to a Node in memory.
func (p Plan) Apply(node *v1.Node) {
	if p.newProviderID != "" {
		node.Spec.ProviderID = p.newProviderID
	}
	for _, change := range p.changes {
		metav1.SetMetaDataLabel(&node.ObjectMeta, change.key, change.to)
	}
}

// NewPlan returns what the controller would write to an initialized Node.
func NewPlan(ctx context.Context, clouds *cloud.Set, matcher *match.Matcher, node *v1.Node) (Plan, error) {
	return newPlan(ctx, clouds, matcher, node, &serverSearch{})
}

func newPlan(ctx context.Context, clouds *cloud.Set, matcher *match.Matcher, node *v1.Node, search *serverSearch) (Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()

	if clouds.Default().IsUnmanaged(node) {
		return Plan{}, nil
	}
	found, err := findServer(ctx, clouds, matcher, node, search)
	isDeleted := err == nil && found.Server.Status == openstack.Deleted
	if isDeleted || openstack.Is(err, openstack.NotFound) {
		return Plan{}, whyGone(ctx, clouds, node, err)
	}
	if err != nil {
		return Plan{}, err
	}
	scope := found.Scope
	server := found.Server

	// Go on without a flavor that cannot be read, so that it does not hold back the host label.
	topology, topologyErr := match.TopologyOf(ctx, scope, node, server)
	changes, isZoneWrong := diff(node, topology, scope.Config.Labels)
	plan := Plan{changes: changes, Unresolved: topologyErr}
	if node.Spec.ProviderID == "" {
		plan.newProviderID = matcher.ProviderID(scope, node, server)
	}
	if topologyErr == nil && isZoneWrong {
		plan.Unresolved = zoneMismatch(node, topology.Zone)
	}
	return plan, nil
}

// whyGone returns what to say of a Node whose server is deleted or, with notFound set, is not shown.
func whyGone(ctx context.Context, clouds *cloud.Set, node *v1.Node, notFound error) error {
	scopes := clouds.ForNode(node)
	if len(scopes) == 0 {
		// The login has only now shown that the cloud which was asked is not the Node's own under another name.
		return match.CloudRemoved(node)
	}
	for _, scope := range scopes {
		if replaced := match.CheckNotReplaced(ctx, scope, node, inventory.Current()); replaced != nil {
			return replaced
		}
	}
	return notFound
}

// serverSearch is the search for the server of a Node that has no provider ID.
// Its failure is remembered for a while, so that not every heartbeat costs a search.
type serverSearch struct {
	generation  int64
	fingerprint string
	startedAt   time.Time
	failure     error
	// isUnanswered is set while the cloud has yet to answer.
	isUnanswered bool
}

// isOutdated reports whether to start again. A search that waits for a slow cloud goes on,
// since a new one would have no use for the answers that are on their way.
func (s *serverSearch) isOutdated() bool {
	return !s.isUnanswered && time.Since(s.startedAt) > resyncPeriod/2
}

func findServer(ctx context.Context, clouds *cloud.Set, matcher *match.Matcher, node *v1.Node, search *serverSearch) (match.Result, error) {
	if node.Spec.ProviderID != "" {
		return matcher.Find(ctx, clouds.ForNode(node), node, inventory.Current())
	}

	generation := clouds.Generation()
	fingerprint := match.Fingerprint(clouds.Default(), node)
	if search.generation != generation || search.fingerprint != fingerprint || search.isOutdated() {
		*search = serverSearch{generation: generation, fingerprint: fingerprint, startedAt: time.Now()}
	}
	if search.failure != nil {
		return match.Result{}, search.failure
	}
	found, err := matcher.Find(ctx, clouds.ForNode(node), node, inventory.Freshness{Since: search.startedAt, MustReread: true})
	search.isUnanswered = errors.Is(err, context.DeadlineExceeded)
	if !report.IsTransient(err) {
		search.failure = err
	}
	if err != nil {
		return match.Result{}, err
	}
	return found, matcher.Holders.Reserve(found.Scope, node, found)
}
