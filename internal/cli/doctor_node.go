package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/preview"
	"github.com/openstack-ccm/openstack-ccm/internal/routes"
)

func doctorNodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "node NAME",
		Short:   "Set one Node beside its server.",
		Long:    `It shows how the Node is matched, its labels and addresses against Nova's, its route, and why it is deleted or kept.`,
		Example: `  $0 doctor node worker-1 --cloud-config cloud.conf`,
		Args:    oneArgument,
	}
	var flags cloudFlags
	flags.addTo(cmd.Flags())
	setAction(cmd, func(ctx context.Context, s *session) (result, error) {
		found, err := s.diagnoseNode(ctx, flags, cmd.Flags().Arg(0))
		return diagnosis{found}, err
	})
	return cmd
}

func (s *session) diagnoseNode(ctx context.Context, flags cloudFlags, name string) (found checks, _ error) {
	snap, failedLogins, err := s.open(ctx, flags)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(snap.nodes, func(node *v1.Node) bool { return node.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("the cluster has no Node %q", name)
	}
	// What becomes of one Node depends on the others: on who holds a server, and on how many are missing.
	nodes, err := s.previewNodes(ctx, snap, preview.AllControllers)
	if err != nil {
		return nil, err
	}
	node := nodes[i]

	cluster := routes.Cluster{Name: flags.clusterName, Nodes: preview.Listed(nodes), Services: snap.serviceLister}
	for _, fact := range slices.Concat(node.Facts(ctx), node.RouteFacts(ctx, cluster), []preview.Fact{node.DeletionFact()}) {
		one := check{Name: fact.Topic, Object: fact.Object, Status: passed, Message: fact.Text}
		if fact.IsAmiss {
			one.Status = warning
		}
		found = append(found, one)
	}
	missingRoutes := preview.MissingRoutes(ctx, snap.clouds, snap.nodes, snap.serviceLister)
	for _, finding := range findingsOf(node, missingRoutes) {
		found.reportFinding("node", name, finding)
	}
	return append(found, failedLogins.asWarnings()...), nil
}
