package lifecycle

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// WriteForFramework sends the framework's patch that adds or removes a Node's shutdown
// taint. If that is refused, it reports the refusal and holds back the framework's retries.
func (c *Controller) WriteForFramework(name string, send func() error) error {
	node, err := c.nodes.Get(name)
	if err != nil {
		return send() // The Node is gone, and the API server will say so.
	}
	err = c.taintReporter.Write(node, writeTheTaint, send)
	if report.IsRefusal(err) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.refusedTaints[node.UID] = node.Name
	}
	return err
}

// DeleteForFramework is WriteForFramework for the deletion of a Node. It gives send the
// UID of the Node whose server is proven deleted.
func (c *Controller) DeleteForFramework(name string, send func(types.UID) error) error {
	node, err := c.nodes.Get(name)
	if err != nil {
		return err
	}
	if c.actionFor(node) != Delete {
		return fmt.Errorf("the deletion of Node %s is no longer proven", name)
	}
	err = c.reporter.Write(node, deleteTheNode, func() error { return send(node.UID) })
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.notReady[node.UID] == nil {
		c.reporter.Forget(node.UID) // A scan dropped the Node while the write was under way.
	}
	return err
}

// endNeedlessRefusalsLocked ends the Warning of each refused taint that no longer has to change.
func (c *Controller) endNeedlessRefusalsLocked() {
	for uid, name := range c.refusedTaints {
		node, err := c.nodes.Get(name)
		if err != nil || node.UID != uid || !c.isTaintWrongLocked(node) {
			c.taintReporter.Forget(uid)
			delete(c.refusedTaints, uid)
		}
	}
}

func (c *Controller) isTaintWrongLocked(node *v1.Node) bool {
	if nodeinfo.HasTaint(node, cloudapi.TaintNodeShutdown) {
		return nodeinfo.IsReady(node)
	}
	state := c.notReady[node.UID]
	return state != nil && state.action == MarkShutDown
}
