package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	tokens2 "github.com/gophercloud/gophercloud/v2/openstack/identity/v2/tokens"
	tokens3 "github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
)

type service struct{ name, catalogType string }

var (
	keystone = service{"Keystone", "identity"}
	nova     = service{"Nova", "compute"}
	neutron  = service{"Neutron", "network"}
	octavia  = service{"Octavia", "load-balancer"}
	barbican = service{"Barbican", "key-manager"}
)

// session is one token and the catalog that came with it.
type session struct {
	Location

	started      time.Time
	projectName  string
	roles        []string
	provider     *gophercloud.ProviderClient
	catalog      []endpoint
	endpointType string
	// isRegionFixed is set when the region was configured, or found by an earlier login.
	isRegionFixed bool
	// hints are the warnings that could explain a missing endpoint.
	hints []string

	isRevoked       atomic.Bool
	renewalFailedAt atomic.Pointer[time.Time]
}

// endpoint is one URL of a catalog. The SDK's own lookup hides its region, and
// spends a request on version discovery.
type endpoint struct {
	catalogType, endpointType string
	region, regionID          string
	url                       string
}

func newSession(provider *gophercloud.ProviderClient, cfg config.Cloud, firstRegion *string) (*session, error) {
	if firstRegion != nil {
		cfg.Region = *firstRegion
	}
	s := &session{
		Location:      Location{Region: cfg.Region},
		started:       time.Now(),
		provider:      provider,
		endpointType:  cfg.EndpointType,
		isRegionFixed: cfg.Region != "",
		hints:         cfg.Credentials.Hints,
	}
	var err error
	switch result := provider.GetAuthResult().(type) {
	case tokens3.CreateResult:
		err = s.readV3(result)
	case tokens2.CreateResult:
		err = s.readV2(result)
	}
	if err != nil {
		return nil, err
	}
	if provider.Token() == "" {
		return nil, errors.New("the answer holds no token")
	}
	if compute, ok := s.find(nova); ok && !s.isRegionFixed {
		s.Region = cmp.Or(compute.regionID, compute.region)
	}
	return s, nil
}

func (s *session) readV3(result tokens3.CreateResult) error {
	project, err := result.ExtractProject()
	if err != nil || project == nil {
		return err
	}
	s.ProjectID = project.ID
	s.projectName = project.Name
	roles, _ := result.ExtractRoles() // They are only ever shown.
	for _, role := range roles {
		s.roles = append(s.roles, role.Name)
	}
	catalog, err := result.ExtractServiceCatalog()
	if err != nil {
		return err
	}
	for _, entry := range catalog.Entries {
		for _, e := range entry.Endpoints {
			s.catalog = append(s.catalog, endpoint{catalogType: entry.Type, endpointType: e.Interface, region: e.Region, regionID: e.RegionID, url: e.URL})
		}
	}
	return nil
}

func (s *session) readV2(result tokens2.CreateResult) error {
	token, err := result.ExtractToken()
	if err != nil {
		return err
	}
	s.ProjectID = token.Tenant.ID
	s.projectName = token.Tenant.Name
	catalog, err := result.ExtractServiceCatalog()
	if err != nil {
		return err
	}
	for _, entry := range catalog.Entries {
		for _, e := range entry.Endpoints {
			s.catalog = append(s.catalog,
				endpoint{catalogType: entry.Type, endpointType: "public", region: e.Region, url: e.PublicURL},
				endpoint{catalogType: entry.Type, endpointType: "internal", region: e.Region, url: e.InternalURL},
				endpoint{catalogType: entry.Type, endpointType: "admin", region: e.Region, url: e.AdminURL})
		}
	}
	return nil
}

// isOutdatedBy reports whether a new token, or the catalog that comes with it,
// could cure an error. An old catalog counts, because an endpoint that has moved
// gives no 401 to prompt a new login.
func (s *session) isOutdatedBy(e *Error, p purpose) bool {
	age := time.Since(s.started)
	failedAt := s.renewalFailedAt.Load()
	switch {
	case e.Status == http.StatusUnauthorized:
		return true
	case failedAt != nil && time.Since(*failedAt) < loginPause:
		return false
	case e.Kind == NoEndpoint:
		// Many clouds have no Octavia, and that must not cost a login at every try.
		return p.lane == nodeLane || age > time.Minute
	default:
		return e.Kind == Unreachable && !p.isWrite && age > time.Hour
	}
}

// find returns a service's endpoint in the session's region. Unless the region is
// fixed, one in another region will do.
func (s *session) find(svc service) (endpoint, bool) {
	var elsewhere endpoint
	for _, e := range s.catalog {
		if e.catalogType != svc.catalogType || e.endpointType != s.endpointType || e.url == "" {
			continue
		}
		if s.Region == "" || e.region == s.Region || e.regionID == s.Region {
			return e, true
		}
		elsewhere = cmp.Or(elsewhere, e)
	}
	return elsewhere, elsewhere.url != "" && !s.isRegionFixed
}

// endpoint returns the URL that a service's paths are appended to.
func (s *session) endpoint(svc service) (string, error) {
	e, ok := s.find(svc)
	if !ok {
		return "", s.noEndpoint(svc)
	}
	base := gophercloud.NormalizeURL(e.url)
	root := versionSuffix.ReplaceAllString(base, "/")
	switch svc {
	case neutron, octavia:
		return root + "v2.0/", nil
	case barbican:
		return root + "v1/", nil
	}
	return base, nil
}

var versionSuffix = regexp.MustCompile(`/v[12](\.0)?/$`)

func (s *session) noEndpoint(svc service) error {
	var offered []string
	for _, e := range s.catalog {
		if e.catalogType == svc.catalogType && e.url != "" {
			offered = append(offered, e.endpointType+" in "+cmp.Or(e.regionID, e.region))
		}
	}
	slices.Sort(offered)
	message := fmt.Sprintf("the catalog has no %s %s endpoint", s.endpointType, svc.catalogType)
	if s.isRegionFixed {
		message += fmt.Sprintf(" in region %q", s.Region)
	}
	if len(offered) > 0 {
		message += fmt.Sprintf(", only %q", slices.Compact(offered))
	}
	return &Error{Kind: NoEndpoint, Message: message, Hints: s.hints}
}
