package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
)

const (
	// driftPeriod is how often every load balancer is compared with its Service.
	driftPeriod = 5 * time.Minute
	// Changes to Nodes are gathered until there has been none for quietSpell, or for longestGathering in all.
	quietSpell       = 2 * time.Second
	longestGathering = 15 * time.Second
)

func (c *Controller) watchServices(services coreinformers.ServiceInformer) error {
	add := func(obj any) {
		if tombstone, isTombstone := obj.(cache.DeletedFinalStateUnknown); isTombstone {
			obj = tombstone.Obj
		}
		service, isService := obj.(*v1.Service)
		if isService && (c.isOfConcern(service) || c.knownState(service.UID) != nil) {
			c.queue.Add(keyOf(service))
		}
	}
	_, err := services.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: add,
		UpdateFunc: func(before, after any) {
			// After a gap in the watch, these can be two Services of one name.
			if before.(*v1.Service).UID != after.(*v1.Service).UID {
				add(before)
			}
			add(after)
		},
		DeleteFunc: add,
	})
	if err != nil {
		return fmt.Errorf("watching Services: %w", err)
	}
	return nil
}

func (c *Controller) isOfConcern(service *v1.Service) bool {
	return c.cluster.classes.getsPass(service) || c.cluster.classes.checkNotLeftBehind(service) != nil || hasStaleConditions(service)
}

// watchNodes signals changes when the members of a Service may have changed, and healthNews when their health may have.
func (c *Controller) watchNodes(nodes coreinformers.NodeInformer, changes, healthNews chan<- struct{}) error {
	healthChanged := func() {
		c.cluster.nodeHealth.invalidate()
		signal(healthNews)
	}
	changed := func() {
		c.cluster.nodes.invalidate()
		signal(changes)
		healthChanged()
	}
	_, err := nodes.Informer().AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(_ any, isInInitialList bool) {
			if !isInInitialList {
				changed()
			}
		},
		UpdateFunc: func(before, after any) {
			if canChangeMembers(before.(*v1.Node), after.(*v1.Node)) {
				changed()
			}
			if c.cluster.nodeHealth.canChangeVerdict(before.(*v1.Node), after.(*v1.Node)) {
				healthChanged()
			}
		},
		DeleteFunc: func(any) { changed() },
	})
	if err != nil {
		return fmt.Errorf("watching Nodes: %w", err)
	}
	return nil
}

func signal(changes chan<- struct{}) {
	select {
	case changes <- struct{}{}:
	default:
	}
}

// wakeAllOnChange queues every Service when the Nodes or the configuration change, and for
// each drift check. They are queued together so that their passes share their reads.
func (c *Controller) wakeAllOnChange(ctx context.Context, nodeChanges <-chan struct{}) {
	drift := time.NewTicker(driftPeriod)
	defer drift.Stop()
	reloads := make(chan struct{}, 1)
	c.cluster.clouds.OnReload(func(*cloud.Scope) { signal(reloads) })
	for {
		checksDrift := false
		select {
		case <-ctx.Done():
			return
		case <-drift.C:
			checksDrift = true
		case <-reloads:
		case <-nodeChanges:
			awaitQuiet(ctx, nodeChanges)
		}

		for _, service := range c.cluster.allServices() {
			s := c.knownState(service.UID)
			if s == nil {
				continue
			}
			if checksDrift {
				s.isDriftCheckDue.Store(true)
			}
			c.queue.Add(keyOf(service))
			signal(s.hasUrgentWork)
		}
	}
}

func awaitQuiet(ctx context.Context, changes <-chan struct{}) {
	deadline := time.After(longestGathering)
	for {
		select {
		case <-changes:
		case <-time.After(quietSpell):
			return
		case <-deadline:
			return
		case <-ctx.Done():
			return
		}
	}
}

// wakeSharers gives a pass to the Services whose shared load balancer another Service has just changed.
func (c *Controller) wakeSharers(result loadbalancer.Result) {
	if len(result.Sharers) == 0 {
		return
	}
	for _, service := range c.cluster.allServices() {
		s := c.knownState(service.UID)
		if s != nil && slices.Contains(result.Sharers, string(service.UID)) {
			s.lostIPs.add(result.LostIPs)
			s.hasSharerChanged.Store(true)
			c.queue.Add(keyOf(service))
		}
	}
}
