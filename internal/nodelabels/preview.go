package nodelabels

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

// Preview does to an initialized Node in memory what the controller would do to
// it in the cluster, and returns what the controller would warn of.
func Preview(ctx context.Context, r *resolve.Resolver, node *v1.Node) error {
	return syncNode(ctx, r, node, &state{}, func(_ context.Context, node *v1.Node, providerID string, changes []change) error {
		node.Spec.ProviderID = providerID
		for _, c := range changes {
			metav1.SetMetaDataLabel(&node.ObjectMeta, c.key, c.to)
		}
		return nil
	})
}

// PreviewInitialization gives a Node in memory the standard labels that the framework would.
func PreviewInitialization(r *resolve.Resolver, node *v1.Node, t resolve.Topology) {
	for p, value := range map[pair]string{zonePair: t.InitialZone(node, r.Config.Labels), regionPair: t.Region, typePair: t.InstanceType} {
		if value != "" {
			metav1.SetMetaDataLabel(&node.ObjectMeta, p.key, value)
			metav1.SetMetaDataLabel(&node.ObjectMeta, p.twin, value)
		}
	}
}
