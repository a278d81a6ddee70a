package lifecycle

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
)

// CloudsToAsk returns the clouds whose word on a Node counts. There are none unless it needs a decision.
func CloudsToAsk(clouds *cloud.Set, node *v1.Node) []*cloud.Scope {
	if nodeinfo.IsReady(node) {
		return nil
	}
	scopes := clouds.ForNode(node)
	if len(scopes) == 0 || !NeedsDecision(scopes[0], node) {
		return nil
	}
	return scopes
}

// Inquiry is the Evidence on one Node in each cloud that it may be in. There are several only
// for a Node that no cloud has shown, and that has none of our labels, as another provider leaves it.
type Inquiry struct {
	scopes        []*cloud.Scope
	evidence      map[*cloud.Scope]*Evidence
	notReadySince time.Time
}

// NewInquiry starts the Inquiry into a Node that was first seen not to be ready at a time.
func NewInquiry(scopes []*cloud.Scope, notReadySince time.Time) *Inquiry {
	q := &Inquiry{scopes: scopes, evidence: map[*cloud.Scope]*Evidence{}, notReadySince: notReadySince}
	for _, scope := range scopes {
		q.evidence[scope] = NewEvidence(scope, notReadySince)
	}
	return q
}

// Decide returns the Decision of the cloud that shows the Node's server, or has the record of its deletion. If none does, the Node is kept.
func (q *Inquiry) Decide(ctx context.Context, node *v1.Node, breakers Breakers) Decision {
	type answer struct {
		decision  Decision
		hasServer bool
	}
	answers := cloud.AskAll(ctx, q.scopes, func(ctx context.Context, scope *cloud.Scope) answer {
		decision := q.evidence[scope].Decide(ctx, node, breakers.of(scope))
		return answer{decision: decision, hasServer: scope.Inventory.HasShown(nodeinfo.ServerID(node))}
	}, func(a answer) bool { return a.hasServer })
	if len(answers) == 1 {
		return answers[0].decision
	}

	if i := slices.IndexFunc(answers, func(a answer) bool { return a.decision.Cause == CauseCloudError }); i >= 0 {
		return answers[i].decision
	}
	// A Node that needs no decision, or has no provider ID, is the same to every cloud.
	if first := answers[0].decision; first.Action == Keep || first.Cause == CauseNoProviderID {
		return first
	}
	return withhold(CauseOtherProjectOrRegion, messageInNoCloud)
}
