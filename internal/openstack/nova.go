package openstack

import (
	"context"
	"net/url"
	"time"

	"github.com/gophercloud/gophercloud/v2"
)

// Server reads one server. The error is NotFound if Nova does not show it,
// whether it was deleted or belongs to another project.
//
// It names no microversion, so any Nova serves it, and a server in a down cell is an error rather than a stub.
func (c *Client) Server(ctx context.Context, id string) (Server, error) {
	record, err := c.showServer(ctx, id, "")
	if err != nil {
		return Server{}, err
	}
	return record.server(), nil
}

func (c *Client) showServer(ctx context.Context, id, microversion string) (_ *serverRecord, err error) {
	defer c.observe("server_get", time.Now(), &err)
	var answer struct {
		Server serverRecord `json:"server"`
	}
	if err := c.get(ctx, read{service: nova, path: "servers/" + url.PathEscape(id), microversion: microversion}, &answer); err != nil {
		return nil, err
	}
	if answer.Server.ID == "" {
		return nil, malformed(nova, "a server")
	}
	return &answer.Server, nil
}

// ServerFilter narrows a list. The zero value is every server of the project.
type ServerFilter struct {
	// NamePattern is for Nova's database: a regular expression or, on some clouds, a pattern of SQL's LIKE.
	NamePattern string
	// ChangedSince is a time on the local clock. Deleted servers are included.
	ChangedSince time.Time
}

// ListServers hands each page of servers to onPage. A list that ends without
// an error can still lack the servers of a cell that is down.
func (c *Client) ListServers(ctx context.Context, filter ServerFilter, onPage func([]Server)) error {
	query := url.Values{}
	if filter.NamePattern != "" {
		query.Set("name", filter.NamePattern)
	}
	if !filter.ChangedSince.IsZero() {
		query.Set("changes-since", timestamp(c.NovaTime(filter.ChangedSince)))
	}
	return c.listServers(ctx, query, onPage)
}

// HasServerNamed reports whether a NamePattern matches any server. It reads at most one.
func (c *Client) HasServerNamed(ctx context.Context, pattern string) (_ bool, err error) {
	defer c.observe("server_list", time.Now(), &err)
	page, err := c.readServerPage(ctx, url.Values{"name": {pattern}, "limit": {"1"}})
	return len(page.Servers) > 0, err
}

type serverPage struct {
	Servers []serverRecord     `json:"servers"`
	Links   []gophercloud.Link `json:"servers_links"`
}

func (c *Client) readServerPage(ctx context.Context, query url.Values) (serverPage, error) {
	var page serverPage
	if err := c.get(ctx, read{service: nova, path: "servers/detail", query: query}, &page); err != nil {
		return serverPage{}, err
	}
	if page.Servers == nil {
		return serverPage{}, malformed(nova, "a list of servers")
	}
	return page, nil
}

func (c *Client) listServers(ctx context.Context, query url.Values, onPage func([]Server)) (err error) {
	defer c.observe("server_list", time.Now(), &err)
	return paginate(nova, "servers", query, func() (string, error) {
		page, err := c.readServerPage(ctx, query)
		if err != nil {
			return "", err
		}
		servers := make([]Server, len(page.Servers))
		for i := range page.Servers {
			servers[i] = page.Servers[i].server()
		}
		onPage(servers)
		if len(servers) == 0 || !hasNext(page.Links) {
			return "", nil
		}
		return servers[len(servers)-1].ID, nil
	})
}
