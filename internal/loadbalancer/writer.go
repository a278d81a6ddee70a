package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// settleTime is how long a create that got no answer is given to show up.
const settleTime = time.Minute

// writer turns the Actions of one plan into requests, and keeps what later Actions need of the answers.
type writer struct {
	cloud    *reader
	observed model.Observed
	history  *history

	// loadBalancer is as it was after the last write. It is nil until there is one.
	loadBalancer *model.LoadBalancer
	// createdIDs are by placeholder.
	createdIDs map[string]string
	// floatingIPs and groups are those that were made or changed, by the ID that the plan has for them.
	floatingIPs map[string]*model.FloatingIP
	groups      map[string]*groups.SecGroup
}

func newWriter(cloud *reader, o model.Observed, h *history) *writer {
	return &writer{
		cloud:        cloud,
		observed:     o,
		history:      h,
		loadBalancer: o.LoadBalancer,
		createdIDs:   map[string]string{},
		floatingIPs:  map[string]*model.FloatingIP{},
		groups:       map[string]*groups.SecGroup{},
	}
}

// id returns the real ID for a placeholder, and any other ID as it is.
func (w *writer) id(planned string) string {
	if id, isPlaceholder := w.createdIDs[planned]; isPlaceholder {
		return id
	}
	return planned
}

func (w *writer) writeToOctavia(ctx context.Context, action plan.Action) error {
	switch a := action.(type) {
	case plan.CreateLoadBalancer:
		return w.createLoadBalancer(ctx, a)
	case plan.RetagLoadBalancer:
		return w.cloud.UpdateLoadBalancer(ctx, w.loadBalancer.ID, a.Opts(w.loadBalancer, w.observed.Version))
	case plan.SwitchOnLoadBalancer:
		return w.cloud.UpdateLoadBalancer(ctx, w.loadBalancer.ID, loadbalancers.UpdateOpts{AdminStateUp: new(true)})
	case plan.DeleteLoadBalancer:
		return w.cloud.DeleteLoadBalancer(ctx, w.loadBalancer.ID, a.Cascade)

	case plan.CreateListener:
		a.Opts.DefaultPoolID = w.id(a.Opts.DefaultPoolID)
		listener, err := w.cloud.CreateListener(ctx, a.Opts)
		w.createdIDs[a.Placeholder] = listener.ID
		return err
	case plan.UpdateListener:
		if a.Opts.DefaultPoolID != nil {
			a.Opts.DefaultPoolID = new(w.id(*a.Opts.DefaultPoolID))
		}
		return w.cloud.UpdateListener(ctx, w.id(a.ID), a.Opts)
	case plan.DeleteListener:
		return w.cloud.DeleteListener(ctx, w.id(a.ID))

	case plan.CreatePool:
		a.Opts.ListenerID = w.id(a.Opts.ListenerID)
		pool, err := w.cloud.CreatePool(ctx, a.Opts)
		w.createdIDs[a.Placeholder] = pool.ID
		return err
	case plan.UpdatePool:
		return w.cloud.UpdatePool(ctx, w.id(a.ID), a.Opts)
	case plan.DeletePool:
		return w.cloud.DeletePool(ctx, w.id(a.ID))

	case plan.CreateMonitor:
		a.Opts.PoolID = w.id(a.Opts.PoolID)
		_, err := w.cloud.CreateMonitor(ctx, a.Opts)
		return err
	case plan.UpdateMonitor:
		return w.cloud.UpdateMonitor(ctx, a.ID, a.Opts)
	case plan.DeleteMonitor:
		return w.cloud.DeleteMonitor(ctx, a.ID)

	case plan.SetMembers:
		return w.cloud.SetMembers(ctx, w.id(a.PoolID), a.Members)
	case plan.CreateMember:
		return w.cloud.CreateMember(ctx, w.id(a.PoolID), a.Opts)
	case plan.SetMemberRole:
		return w.cloud.SetMemberRole(ctx, w.id(a.PoolID), a.ID, a.Role)
	case plan.DeleteMember:
		return w.cloud.DeleteMember(ctx, w.id(a.PoolID), a.ID)
	}
	return fmt.Errorf("%T is not a write to Octavia", action)
}

func (w *writer) createLoadBalancer(ctx context.Context, a plan.CreateLoadBalancer) error {
	lb, err := w.cloud.CreateLoadBalancer(ctx, a.Opts)
	if a.MayUseAnyProvider && lacksProvider(err) {
		klog.InfoS("Leaving the provider to the cloud, since lb-provider is not set", "loadBalancer", a.Opts.Name, "because", err)
		a.Opts.Provider = ""
		lb, err = w.cloud.CreateLoadBalancer(ctx, a.Opts)
	}
	if err == nil {
		w.loadBalancer = &lb
	} else if !openstack.WasNotCarriedOut(err) {
		w.history.unsettledUntil = time.Now().Add(settleTime)
	}
	return err
}

var saysOtherProvider = regexp.MustCompile(`^(Provider '[^']*' (is not enabled|was not found)|Flavor '[^']*' is not compatible with provider)`)

// lacksProvider reports whether Octavia refused a load balancer because it has no such provider, or the flavor is another's.
func lacksProvider(err error) bool {
	cause, isCloudError := errors.AsType[*openstack.Error](err)
	return isCloudError && saysOtherProvider.MatchString(cause.Said)
}

// awaitWrite waits until the load balancer takes writes again.
func (w *writer) awaitWrite(ctx context.Context) error {
	latest, err := w.cloud.awaitWrite(ctx, w.loadBalancer)
	if err != nil {
		return err
	}
	w.loadBalancer = latest
	if latest.ProvisioningStatus == model.StatusError {
		return model.InError(latest)
	}
	return nil
}
