package openstack

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"k8s.io/apimachinery/pkg/util/sets"
)

// list reads every page of a Neutron or Octavia collection, which is named for
// the end of its path.
func list[T any](ctx context.Context, c *Client, metric string, r read) (all []T, err error) {
	defer c.observe(metric, time.Now(), &err)
	collection := strings.ReplaceAll(path.Base(r.path), "-", "_")
	r.query = maps.Clone(r.query)
	if r.query == nil {
		r.query = url.Values{}
	}
	size := 0
	err = paginate(r.service, collection, r.query, func() (string, error) {
		var page map[string]json.RawMessage
		if err := c.get(ctx, r, &page); err != nil {
			return "", err
		}
		size += len(page[collection])
		if size > maxAnswerSize {
			return "", unusableList(r.service, collection, "is over the limit of "+mebibytes(maxAnswerSize))
		}
		var (
			items []T
			ids   []struct{ ID string }
			links []gophercloud.Link
		)
		if json.Unmarshal(page[collection], &items) != nil || items == nil {
			return "", malformed(r.service, "a list of "+collection)
		}
		all = append(all, items...)
		if raw := page[collection+"_links"]; raw != nil && json.Unmarshal(raw, &links) != nil {
			return "", malformed(r.service, "a link to the next page")
		}
		if len(items) == 0 || !hasNext(links) {
			return "", nil
		}
		if json.Unmarshal(page[collection], &ids) != nil || ids[len(ids)-1].ID == "" {
			return "", malformed(r.service, "a list of "+collection)
		}
		return ids[len(ids)-1].ID, nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// listAny lists the objects that have any of some values of a filter. With no
// values it asks nothing, as the service would list everything.
func listAny[T any](ctx context.Context, c *Client, metric string, r read, filter string, values []string) (all []T, err error) {
	values = sets.List(sets.New(values...))
	for len(values) > 0 {
		count := valuesPerRequest(filter, values)
		chunk := r
		chunk.query = url.Values{filter: values[:count]}
		if filter == "tags-any" {
			chunk.query.Set(filter, strings.Join(values[:count], ","))
		}
		maps.Copy(chunk.query, r.query)
		found, err := list[T](ctx, c, metric, chunk)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
		values = values[count:]
	}
	return all, nil
}

// valuesPerRequest returns how many of the first values fit in one request line,
// which may have 8 KiB. It leaves room for the path and the other filters.
func valuesPerRequest(filter string, values []string) int {
	const maxSize = 6000
	size := 0
	for i, value := range values {
		size += len("&"+filter+"=") + len(url.QueryEscape(value))
		if size >= maxSize {
			return i + 1
		}
	}
	return len(values)
}

// paginate calls fetch until it returns no marker, setting each marker in
// query. The "next" link itself is not followed: behind a proxy it often names
// a host that is unreachable, or that should not see the token.
func paginate(svc service, collection string, query url.Values, fetch func() (marker string, err error)) error {
	seen := sets.New[string]()
	for range maxPages {
		marker, err := fetch()
		if err != nil || marker == "" {
			return err
		}
		if len(marker) > maxMarkerLength {
			return unusableList(svc, collection, fmt.Sprintf("has an ID over the limit of %d characters", maxMarkerLength))
		}
		if seen.Has(marker) {
			return unusableList(svc, collection, "does not advance: a page came twice; a proxy that drops the query is the usual cause")
		}
		seen.Insert(marker)
		query.Set("marker", marker)
	}
	return unusableList(svc, collection, fmt.Sprintf("is over the limit of %d pages", maxPages))
}

func hasNext(links []gophercloud.Link) bool {
	return slices.ContainsFunc(links, func(link gophercloud.Link) bool { return link.Rel == "next" })
}

// malformed returns the error for a successful answer with the wrong content, which
// must never pass for an empty one.
func malformed(svc service, expected string) error {
	return &Error{Kind: Unreachable, Message: fmt.Sprintf(
		"%s answered with something other than %s; a proxy or a wrong URL in the catalog is the usual cause", svc.name, expected)}
}
