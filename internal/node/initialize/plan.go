package initialize

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudprovider "k8s.io/cloud-provider"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
)

// Metadata returns what the framework is to write to a Node as it removes the taint.
func Metadata(node *v1.Node, description *match.Description, cfg config.Labels) *cloudprovider.InstanceMetadata {
	return &cloudprovider.InstanceMetadata{
		ProviderID:       description.ProviderID,
		InstanceType:     description.Topology.InstanceType,
		NodeAddresses:    description.Addresses,
		Zone:             description.Topology.InitialZone(node, cfg),
		Region:           description.Topology.Region,
		AdditionalLabels: description.Topology.OwnLabels(cfg),
	}
}

// Apply does to a Node in memory what the framework does with its Metadata. It leaves
// out the additional labels, since the label controller has the last word on those.
func Apply(node *v1.Node, metadata *cloudprovider.InstanceMetadata) error {
	addresses, err := match.StatusAddresses(node, match.Addresses{Kept: metadata.NodeAddresses})
	if err != nil {
		return err
	}
	setLabels := func(value string, keys ...string) {
		if value == "" {
			return
		}
		for _, key := range keys {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
		}
	}
	setLabels(metadata.Zone, v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone)
	setLabels(metadata.Region, v1.LabelTopologyRegion, v1.LabelFailureDomainBetaRegion)
	setLabels(metadata.InstanceType, v1.LabelInstanceTypeStable, v1.LabelInstanceType)
	node.Spec.ProviderID = metadata.ProviderID
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == cloudapi.TaintExternalCloudProvider })
	node.Status.Addresses = addresses
	return nil
}
