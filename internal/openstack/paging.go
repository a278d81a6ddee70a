package openstack

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
)

// paginate calls fetch until it returns no marker, setting each marker in
// query. The "next" link itself is not followed: behind a proxy it often names
// a host that is unreachable, or that should not see the token.
func paginate(svc service, query url.Values, fetch func() (marker string, err error)) error {
	seen := map[string]bool{}
	for {
		marker, err := fetch()
		if err != nil || marker == "" {
			return err
		}
		if seen[marker] {
			return malformed(svc, "the next page")
		}
		seen[marker] = true
		query.Set("marker", marker)
	}
}

func hasNext(links []gophercloud.Link) bool {
	return slices.ContainsFunc(links, func(link gophercloud.Link) bool { return link.Rel == "next" })
}

// malformed is a successful answer with the wrong content, which must never
// pass for an empty one.
func malformed(svc service, expected string) error {
	return &Error{Kind: Unreachable, Message: fmt.Sprintf(
		"%s answered with something other than %s; a proxy or a wrong URL in the catalog is the usual cause", svc.name, expected)}
}
