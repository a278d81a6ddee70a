package openstack

import (
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/extraroutes"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Router reads one router.
func (c *Client) Router(ctx context.Context, id string) (routers.Router, error) {
	return show[routers.Router](ctx, c, "router_get", neutron, "routers", "router", id)
}

// Routers lists the project's routers.
func (c *Client) Routers(ctx context.Context) ([]routers.Router, error) {
	r, err := c.inProject(ctx, neutron, "routers")
	if err != nil {
		return nil, err
	}
	return list[routers.Router](ctx, c, "router_list", r)
}

// AddRoutes adds routes to a router, and returns those that it has then. It needs the extension extraroute-atomic.
func (c *Client) AddRoutes(ctx context.Context, routerID string, routes []routers.Route) ([]routers.Route, error) {
	router, err := create(ctx, c, "router_update", neutron, func(ctx context.Context, client sdkClient) (*routers.Router, error) {
		return extraroutes.Add(ctx, client, routerID, extraroutes.Opts{Routes: &routes}).Extract()
	})
	return router.Routes, err
}

// RemoveRoutes removes routes from a router. It needs the extension extraroute-atomic.
// A route must be spelt as Neutron has it.
func (c *Client) RemoveRoutes(ctx context.Context, routerID string, routes []routers.Route) error {
	return c.write(ctx, "router_update", neutron, func(ctx context.Context, client sdkClient) error {
		return extraroutes.Remove(ctx, client, routerID, extraroutes.Opts{Routes: &routes}).Err
	})
}

// EditRoutes adds and removes routes on a Neutron without extraroute-atomic, and returns those that
// the router has then. It writes the whole list, and starts over if someone else got in between.
func (c *Client) EditRoutes(ctx context.Context, routerID string, add, remove []routers.Route) ([]routers.Route, error) {
	var updated routers.Router
	err := untilUncontended(ctx, func() error {
		router, err := c.Router(ctx, routerID)
		if err != nil {
			return err
		}
		if router.Routes == nil {
			return malformed(neutron, "a router with a list of routes")
		}
		// A route to add is dropped first too, so that it is not listed twice.
		dropped := sets.New(remove...).Insert(add...)
		routes := slices.DeleteFunc(router.Routes, dropped.Has)
		routes = append(routes, add...)
		updated, err = create(ctx, c, "router_update", neutron, func(ctx context.Context, client sdkClient) (*routers.Router, error) {
			return routers.Update(ctx, client, routerID, routers.UpdateOpts{Routes: &routes, RevisionNumber: &router.RevisionNumber}).Extract()
		})
		return err
	})
	return updated.Routes, err
}

// NetworkSettings is a network as routes see it.
type NetworkSettings struct {
	ID        string `json:"id"`
	ProjectID string `json:"project_id"`
	// HasPortSecurity is the default for its ports.
	HasPortSecurity bool `json:"port_security_enabled"`
}

// NetworkSettings lists some networks, leaving out those it cannot see.
func (c *Client) NetworkSettings(ctx context.Context, ids ...string) ([]NetworkSettings, error) {
	return listAny[NetworkSettings](ctx, c, "network_list", read{service: neutron, lane: networkLane, path: "networks"}, "id", ids)
}
