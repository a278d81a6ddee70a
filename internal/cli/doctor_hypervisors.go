package cli

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/node/hypervisors"
	"github.com/openstack-ccm/openstack-ccm/internal/topology"
)

// checkHypervisorsWithoutCloud goes by the Nodes alone, since a hypervisor's failure can take the cloud's API with it.
func (d *doctor) checkHypervisorsWithoutCloud(ctx context.Context, client kubernetes.Interface) {
	nodes, err := d.listNodes(ctx, client)
	if err != nil {
		d.checks.add(skipped, "hypervisor", "", "%v", err)
		return
	}
	d.checkHypervisors(nil, nodes)
}

func (d *doctor) checkHypervisors(clouds *cloud.Set, nodes []*v1.Node) {
	if len(nodes) > 0 && len(topology.Hypervisors(topology.NodesOf(nodes))) == 0 {
		d.checks.add(skipped, "hypervisor", "", "no Node has a host label")
		return
	}
	diagnosis := hypervisors.Examine(clouds, nodes)
	for _, finding := range slices.Concat(diagnosis.QuorumRisks, diagnosis.Suspects) {
		d.checks.report(warning, "hypervisor", finding.HostID, finding.Problem)
	}
	for _, alibi := range slices.Sorted(maps.Keys(diagnosis.Alibis)) {
		d.checks.pass("hypervisor", "all the Nodes of %s are silent, but %s", count(diagnosis.Alibis[alibi], "hypervisor"), alibi)
	}
	if len(diagnosis.Suspects) == 0 {
		d.checks.pass("hypervisor", "none is suspected of having failed")
	}
}
