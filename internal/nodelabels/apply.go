package nodelabels

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/coalesce"
	"github.com/openstack-ccm/openstack-ccm/internal/resolve"
)

// The reasons of the Normal Events.
const (
	reasonLabelChanged = "LabelChanged"
	reasonLabelsAdded  = "LabelsAdded"
	reasonProviderID   = "ProviderIDSet"
)

var (
	labelChanges = metrics.NewCounterVec(&metrics.CounterOpts{
		Name: "cloudprovider_openstack_node_label_changes_total",
		Help: "Labels added to initialized Nodes or corrected on them, by key.",
	}, []string{"label"})
	labelWarnings = metrics.NewGaugeVec(&metrics.GaugeOpts{
		Name: "cloudprovider_openstack_nodes_mislabelled",
		Help: "Initialized Nodes whose labels cannot be kept true, by the reason of their Event.",
	}, []string{"reason"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(labelChanges, labelWarnings) })
)

// nodePatch fails if the Node is no longer the version that it was planned for.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string            `json:"resourceVersion,omitempty"`
		Labels          map[string]string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec struct {
		ProviderID string `json:"providerID"`
	} `json:"spec"`
}

// apply makes the changes in one write, or in none if there are none.
func (c *controller) apply(ctx context.Context, node *v1.Node, providerID string, changes []change) error {
	if len(changes) == 0 && providerID == node.Spec.ProviderID {
		return nil
	}
	var patch nodePatch
	patch.Metadata.ResourceVersion, patch.Spec.ProviderID = node.ResourceVersion, providerID
	patch.Metadata.Labels = map[string]string{}
	for _, change := range changes {
		patch.Metadata.Labels[change.key] = change.to
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}

	c.writeSlots <- struct{}{}
	defer func() { <-c.writeSlots }()
	ctx, cancel := context.WithTimeout(ctx, coalesce.Patience)
	defer cancel()
	if _, err := c.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, body, metav1.PatchOptions{}); err != nil {
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			klog.ErrorS(err, "Cannot write a Node's labels", "node", node.Name)
		}
		return err
	}
	c.report(node, providerID, changes)
	return nil
}

// unreported are the labels that only repeat another's news.
var unreported = []string{zonePair.twin, regionPair.twin, typePair.twin, resolve.ZoneLabel}

func (c *controller) report(node *v1.Node, providerID string, changes []change) {
	event := func(reason, format string, args ...any) {
		message := fmt.Sprintf(format, args...)
		klog.InfoS("Updated Node", "node", node.Name, "reason", reason, "message", message)
		c.recorder.Event(node, v1.EventTypeNormal, reason, message)
	}
	if providerID != node.Spec.ProviderID {
		event(reasonProviderID, "Set the provider ID to %s", providerID)
	}
	var added []string
	for _, change := range changes {
		if slices.Contains(unreported, change.key) {
			continue
		}
		labelChanges.WithLabelValues(change.key).Inc()
		if change.from == "" {
			added = append(added, change.key+"="+change.to)
		} else {
			event(reasonLabelChanged, "Changed %s from %s to %s", change.key, change.from, change.to)
		}
	}
	if len(added) > 0 {
		event(reasonLabelsAdded, "Added %s", strings.Join(added, ", "))
	}
}
